package jsonc

// This file explains mistakes of syntax. Where it is plain what was meant, it also patches a
// copy of the text, so that parsing can start again and find the next mistake:
//
//	{"x": .5 "y": True}   is parsed again as   {"x": 0 ,"y": 0   }
//
// A patch keeps every offset, so positions are still those of the file.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	bareWord = regexp.MustCompile(`^[-+.0-9A-Za-z]+`) // as hujson delimits a literal
	bareName = regexp.MustCompile(`^\w+\s*:`)
	fraction = regexp.MustCompile(`^([0-9]+(?:,[0-9]{3})*)\s*[,}\]/"]`) // what follows the first comma of 1,5 or 1,000,000
	withUnit = regexp.MustCompile(`^-?[0-9.]+[a-z]`)
)

type repairer struct {
	file     *file
	text     []byte // the file's, with the patches so far
	mistakes *Mistakes
	replaced map[int]bool // the offsets of values that were replaced by 0
}

// repair reports an error of hujson's, and returns whether it has patched the text.
func (r *repairer) repair(err error) bool {
	cause, at := errors.Unwrap(err), r.offsetOf(err)
	if cause == nil {
		cause = err
	}
	rest, said := r.text[at:], cause.Error()
	report := func(format string, arguments ...any) { r.mistakes.Add(r.file.at(at), format, arguments...) }
	switch {
	case r.replaced[at]: // it was a name, and has been reported
	case errors.Is(err, io.ErrUnexpectedEOF):
		at = min(at, len(bytes.TrimRight(r.text, " \t\n")))
		report("the file ends too soon: a closing bracket, quote or */ is missing")
	case strings.HasPrefix(said, "invalid literal") && rest[0] == '"':
		text := rest[:endOfString(rest, 0)]
		line, _, unclosed := bytes.Cut(text, []byte("\n"))
		if bytes.Contains(line, []byte(`\"`)) { // the string may have been meant to end there, so what follows is in doubt
			report(`in a string, \" is a quote and does not end it, and \ begins an escape: write each backslash as \\, or use /`)
			return false
		}
		if unclosed {
			report(`this string has no closing quote on its line: add one, or write a line break as \n`)
			return false
		}
		report("%s", adviseString(text))
		return r.replace(at, len(text))
	case (strings.HasSuffix(said, "start of object name") || strings.HasPrefix(said, "invalid literal")) && r.afterDigitsAndComma(at) && fraction.Match(rest):
		return r.commaInNumber(at)
	case strings.HasPrefix(said, "invalid literal") && bareName.Match(rest):
		report("a name needs double quotes: write %.40q", bytes.TrimRight(bareName.Find(rest), ": \t\n"))
	case strings.HasPrefix(said, "invalid literal"):
		word := bareWord.Find(rest)
		report("%.40s is not JSON: %s", word, adviseWord(string(word)))
		return r.replace(at, len(word))
	case strings.Contains(said, "expecting ','") && bytes.ContainsAny(rest[:1], `"{[`):
		report("a comma is missing before this")
		return r.insertComma(at)
	default:
		report("%w%s", cause, adviseCharacter(rest, said))
	}
	return false
}

// offsetOf reads the position in an error's text, which is the only form that hujson gives it in.
func (r *repairer) offsetOf(err error) (offset int) {
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	for range line - 1 {
		offset += bytes.IndexByte(r.text[offset:], '\n') + 1
	}
	return min(offset+column-1, len(r.text)-1)
}

func (r *repairer) afterDigitsAndComma(at int) bool {
	return at >= 2 && r.text[at-1] == ',' && '0' <= r.text[at-2] && r.text[at-2] <= '9'
}

// commaInNumber takes the offset after the number's first comma.
func (r *repairer) commaInNumber(at int) bool {
	start := len(bytes.TrimRight(r.text[:at-1], "-0123456789"))
	end := at + len(fraction.FindSubmatch(r.text[at:])[1])
	written := string(r.file.text[start:end])
	whole, decimal := strings.ReplaceAll(written, ",", ""), strings.Replace(written, ",", ".", 1)
	switch report := r.file.at(start); {
	case strings.Count(written, ",") > 1:
		r.mistakes.Add(report, "%.40s is not JSON: write %.40s, with no thousands separators", written, whole)
	case end-at == len("000"):
		r.mistakes.Add(report, "%.40s is not JSON: write %.40s or, if it is a fraction, %.40s", written, whole, decimal)
	default:
		r.mistakes.Add(report, "%.40s is not JSON: write %.40s, with a decimal point", written, decimal)
	}
	return r.replace(start, end-start)
}

// insertComma writes over the space before at, unless that may be the newline that ends a comment.
func (r *repairer) insertComma(at int) bool {
	line := r.text[bytes.LastIndexByte(r.text[:at-1], '\n')+1 : at]
	c := r.text[at-1]
	return (c == ' ' || c == '\t' || c == '\n' && !bytes.Contains(line, []byte("//"))) && r.patch(at-1, ",")
}

func (r *repairer) replace(at, length int) bool {
	r.replaced[at] = true
	return r.patch(at, "0"+strings.Repeat(" ", length-1))
}

func (r *repairer) patch(at int, with string) bool {
	if &r.text[0] == &r.file.text[0] {
		r.text = slices.Clone(r.text)
	}
	copy(r.text[at:], with)
	return true
}

func adviseString(text []byte) string {
	if bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
		return `this string has a tab or another control character: write a tab as \t`
	}
	return fmt.Sprintf(`a backslash in a string begins an escape: write %.80q, or use /`, text[1:len(text)-1])
}

func adviseWord(word string) string {
	lower := strings.ToLower(word)
	number, err := strconv.ParseFloat(word, 64)
	switch unsigned := strings.TrimLeft(lower, "+-"); {
	case lower == "true" || lower == "false" || lower == "null":
		return "write " + lower + ", in lower case"
	case lower == "none" || lower == "nil" || lower == "undefined":
		return "write null"
	case unsigned == "nan" || unsigned == "inf" || unsigned == "infinity":
		return `write "NaN", "+Inf" or "-Inf", in quotes`
	case err == nil:
		return "write " + strconv.FormatFloat(number, 'g', -1, 64)
	}
	if whole, err := strconv.ParseInt(word, 0, 64); err == nil {
		return fmt.Sprintf("write %d, in decimal", whole)
	}
	if _, err := strconv.ParseFloat(strings.TrimSuffix(lower, "f"), 64); err == nil {
		return "write it without the f"
	}
	if withUnit.MatchString(word) {
		return fmt.Sprintf("write a plain number or, for a duration, %.40q in quotes", word)
	}
	return fmt.Sprintf("if it is text, write %.40q in quotes", word)
}

func adviseCharacter(rest []byte, said string) string {
	switch c := rest[0]; {
	case c == '#':
		return ": begin a comment with //"
	case bytes.HasPrefix(rest, []byte("<<<<<<<")):
		return ": resolve this merge conflict"
	case c == '_' && strings.Contains(said, "expecting"):
		return ": write a number without separators, and text in double quotes"
	case c == '%':
		return ": write a plain number, such as 0.5 for 50%"
	case c == '=':
		return ": write a colon between a name and its value"
	case c == ',' && strings.HasSuffix(said, "start of value"):
		return ": remove this comma, or write the value that is missing before it"
	case c == '`':
		return ": remove the Markdown fence, or put text in double quotes"
	case c == '\'' || c >= utf8.RuneSelf:
		return `: use straight double quotes (") and plain spaces`
	case strings.HasSuffix(said, "top-level value"):
		return ": a file holds one object, and that has been closed"
	default:
		return ""
	}
}
