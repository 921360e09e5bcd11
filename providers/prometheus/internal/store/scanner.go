package store

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// scanner walks JSON without allocating for plain strings and numbers, which are nearly all of
// a reply, and leaves the rest to encoding/json. After a fault it reads nothing more.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) fail() { s.rest, s.failed = nil, true }

// peek returns the first byte of the next token, or zero at the end.
func (s *scanner) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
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
	decoder := json.NewDecoder(bytes.NewReader(s.rest))
	if decoder.Decode(into) != nil {
		s.fail()
		return
	}
	s.rest = s.rest[decoder.InputOffset():]
}

func (s *scanner) skip() { s.value(new(json.RawMessage)) }

// text returns a string's content, which may be a part of the input.
func (s *scanner) text() []byte {
	if s.peek() == '"' {
		content, rest, closed := bytes.Cut(s.rest[1:], []byte{'"'})
		if closed && bytes.IndexByte(content, '\\') < 0 {
			s.rest = rest
			return content
		}
	}
	var text string
	s.value(&text)
	return []byte(text)
}

// number reads a number, with or without quotes around it.
func (s *scanner) number() float64 {
	var digits []byte
	if s.peek() == '"' {
		digits = s.text()
	} else if end := bytes.IndexAny(s.rest, ",]} \t\r\n"); end > 0 {
		digits, s.rest = s.rest[:end], s.rest[end:]
	}
	value, err := strconv.ParseFloat(string(digits), 64)
	if err != nil {
		s.fail()
	}
	return value
}

// fields calls read for each field of an object, to read its value.
func (s *scanner) fields(read func(name []byte)) {
	s.sequence('{', '}', func(int) {
		name := s.text()
		s.expect(':')
		read(name)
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
