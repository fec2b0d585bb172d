// Nearly all its time is on the line marked HOT, in inner, inlined into between, inlined into outer.
package main

var total uint64

func inner(n uint64) uint64 {
	return (total | 1<<60) / (n | 1) / (n | 3) / (n | 5) // HOT
}

func between(n uint64) uint64 {
	return inner(n) // CALLS INNER
}

//go:noinline
func outer() {
	for n := uint64(0); n < 10000000; n++ {
		total = between(n) // CALLS BETWEEN
	}
}

func main() {
	outer()
}
