package main

func Example() {
	main()
	// Output:
	// tick 1 leaves 6
	// tick 2 leaves 3
	// tick 3 leaves 0
}
