package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// printable spells out, as Go would, whatever a terminal might act on or hide:
// control and formatting characters, and bytes that are not UTF-8.
func printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// keepEnd drops the start of printable text until it fits in width columns: the
// end of a path says the most.
func keepEnd(text string, width int) string {
	excess := uniseg.StringWidth(text) - width
	if excess <= 0 {
		return text
	}
	if width <= 0 {
		return ""
	}
	for excess++; excess > 0 && text != ""; {
		var columns int
		_, text, columns, _ = uniseg.FirstGraphemeClusterInString(text, -1)
		excess -= columns
	}
	return "…" + text
}

// keepStart drops the end of printable text until it fits in width columns.
func keepStart(text string, width int) string {
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		if width -= clusters.Width(); width < 0 {
			end, _ := clusters.Positions()
			return text[:end]
		}
	}
	return text
}

func formatSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1023.95; unit++ { // any more would be rounded to 1024.0
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}
