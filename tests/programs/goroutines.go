// A goroutine whose time goes to a function that has no frame. With an argument, it makes garbage.
package main

import "os"

var sink int
var kept [1 << 16][]*int

//go:noinline
func leaf(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum += i ^ sum>>3
	}
	return sum
}

//go:noinline
func middle() {
	for i := 0; i < 1500; i++ {
		sink += leaf(100000)
	}
}

func main() {
	for i := 0; len(os.Args) > 1 && i < 2000000; i++ {
		kept[i%len(kept)] = make([]*int, 20)
	}
	done := make(chan bool)
	go func() {
		middle()
		done <- true
	}()
	<-done
}
