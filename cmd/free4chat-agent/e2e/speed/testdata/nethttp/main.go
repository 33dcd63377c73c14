// Command nethttp is the baseline for start-up: it links net/http and prints a line.
package main

import (
	"fmt"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Println(http.ListenAndServe(os.Args[1], nil))
	}
	fmt.Println("0.1.0")
}
