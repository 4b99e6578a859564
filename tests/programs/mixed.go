// Keeps the scheduler, the collector, timers and system calls busy, as a server would.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"sort"
	"time"
)

func serve(requests <-chan int, replies chan<- [32]byte) {
	for request := range requests {
		record := map[string]any{"at": time.Now(), "pid": os.Getppid()}
		for i := 0; i < 20; i++ {
			record[fmt.Sprint("key", request%100+i)] = make([]int, i)
		}
		text, _ := json.Marshal(record)
		sort.Slice(text, func(a, b int) bool { return text[a] < text[b] })
		go func() { replies <- sha256.Sum256(text) }()
	}
}

func main() {
	requests, replies := make(chan int), make(chan [32]byte)
	go serve(requests, replies)
	go serve(requests, replies)
	fmt.Println("ready")
	for request := 0; ; request++ {
		requests <- request
		<-replies
	}
}
