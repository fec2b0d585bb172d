// Nearly all of its time is in mix, a leaf with no frame that is too large to be inlined without a
// profile. Its caller is itself inlined. It imports nothing, so little is compiled with a profile.
package main

func mix(x uint64) uint64 {
	x = (x ^ x>>31) * 1000003
	x = (x ^ x>>29) * 1000033
	x = (x ^ x>>27) * 1000037
	x = (x ^ x>>25) * 1000039
	x = (x ^ x>>23) * 1000081
	x = (x ^ x>>21) * 1000099
	x = (x ^ x>>19) * 1000117
	x = (x ^ x>>17) * 1000121
	x = (x ^ x>>15) * 1000133
	x = (x ^ x>>13) * 1000151
	x = (x ^ x>>11) * 1000159
	return x
}

func step(x uint64) uint64 {
	x++
	return mix(x) // the hot call
}

func main() {
	x := mix(1) // the cold call
	for i := 0; i < 10000000; i++ {
		x = step(x)
	}
	println(x)
}
