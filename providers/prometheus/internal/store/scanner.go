package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
)

// windowSize is how much of a reply is in memory at once, unless one value is longer.
const windowSize = 16 << 10

// scanner walks JSON as it arrives. It does not allocate for plain strings and numbers, which are
// nearly all of a reply, and leaves the rest to encoding/json. After a fault it reads nothing more.
type scanner struct {
	source io.Reader
	// ended is why the source has no more: io.EOF, or a fault of the transport's.
	ended error
	// rest is the part of the window that has not been walked yet.
	window, rest []byte
	name         []byte
	failed       bool
}

func newScanner(source io.Reader, size int) *scanner {
	return &scanner{source: source, window: make([]byte, size)}
}

func (s *scanner) fail() { s.rest, s.failed = nil, true }

// more adds to the rest, and reports whether there was anything to add. It moves what the window held.
func (s *scanner) more() bool {
	if s.failed || s.ended != nil {
		return false
	}
	if len(s.rest) > len(s.window)/2 {
		s.window = make([]byte, 2*len(s.window))
	}
	kept := copy(s.window, s.rest)
	// Filling it keeps a long value that trickles in from being scanned again for every byte.
	filled := kept
	for filled < len(s.window) && s.ended == nil {
		var n int
		n, s.ended = s.source.Read(s.window[filled:])
		filled += n
	}
	s.rest = s.window[:filled]
	return filled > kept
}

// peek returns the first byte of the next token, or zero at the end.
func (s *scanner) peek() byte {
	for ; len(s.rest) > 0 || s.more(); s.rest = s.rest[1:] {
		if c := s.rest[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(token byte) bool {
	if s.peek() != token {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(token byte) {
	if !s.take(token) {
		s.fail()
	}
}

// value decodes the next value with encoding/json.
func (s *scanner) value(into any) {
	for {
		decoder := json.NewDecoder(bytes.NewReader(s.rest))
		err := decoder.Decode(into)
		end := int(decoder.InputOffset())
		// A number that reaches the end of the window may go on.
		if cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || end == len(s.rest); cut && s.more() {
			continue
		}
		if s.rest = s.rest[end:]; err != nil {
			s.fail()
		}
		return
	}
}

func (s *scanner) skip() { s.value(new(json.RawMessage)) }

// text returns a string's content, which is valid until the next read.
func (s *scanner) text() []byte {
	for s.peek() == '"' {
		content, rest, closed := bytes.Cut(s.rest[1:], []byte{'"'})
		if closed && bytes.IndexByte(content, '\\') < 0 {
			s.rest = rest
			return content
		}
		if closed || !s.more() {
			break
		}
	}
	var text string
	s.value(&text)
	return []byte(text)
}

// bare returns a token that has no quotes, which is valid until the next read.
func (s *scanner) bare() (token []byte) {
	for {
		if end := bytes.IndexAny(s.rest, ",]} \t\r\n"); end >= 0 {
			token, s.rest = s.rest[:end], s.rest[end:]
			return token
		}
		if !s.more() {
			return nil
		}
	}
}

// number reads a number, with or without quotes around it.
func (s *scanner) number() float64 {
	var digits []byte
	if s.peek() == '"' {
		digits = s.text()
	} else {
		digits = s.bare()
	}
	value, err := strconv.ParseFloat(string(digits), 64)
	if err != nil {
		s.fail()
	}
	return value
}

// fields calls read for each field of an object, to read its value. The name is valid until it does.
func (s *scanner) fields(read func(name []byte)) {
	s.sequence('{', '}', func(int) {
		s.name = append(s.name[:0], s.text()...)
		s.expect(':')
		read(s.name)
	})
}

// elements calls read for each element of an array, and returns their number.
func (s *scanner) elements(read func(i int)) int { return s.sequence('[', ']', read) }

// sequence takes null for an empty sequence.
func (s *scanner) sequence(opening, closing byte, read func(i int)) (n int) {
	if s.peek() == 'n' {
		s.skip()
		return 0
	}
	s.expect(opening)
	for ; !s.failed && !s.take(closing); n++ {
		if n > 0 {
			s.expect(',')
		}
		read(n)
	}
	return n
}
