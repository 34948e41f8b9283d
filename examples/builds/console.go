package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// A console is standard output. On a terminal it keeps one line of status below all that is
// printed. Any goroutine may use it.
type console struct {
	out      io.Writer
	terminal *os.File // nil unless out is one

	mu     sync.Mutex
	status string
}

func newConsole(s settings) *console {
	c := &console{out: s.stdout}
	if f, ok := s.stdout.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		c.terminal = f
	}
	return c
}

const eraseLine = "\r\x1b[K"

func (c *console) println(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status != "" {
		fmt.Fprint(c.out, eraseLine)
	}
	fmt.Fprint(c.out, printable(text), "\n", c.status)
}

// setStatus takes ASCII text, and needs a terminal. It cuts the text short, since a line that
// wraps could not be erased.
func (c *console) setStatus(status string) {
	if width, _, err := term.GetSize(int(c.terminal.Fd())); err == nil && width > 0 {
		status = status[:min(len(status), width-1)]
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
	fmt.Fprint(c.out, eraseLine, status)
}

// printable replaces whatever a terminal might act on, but for line ends and tabs.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
