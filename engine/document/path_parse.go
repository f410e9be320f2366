package document

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on a path.
const (
	MaxPath        = 64 << 10
	maxPathNesting = 64
)

// ParsePath parses a path. The result serves one command at a time.
func ParsePath(text string) (*Path, error) {
	if len(text) > MaxPath {
		return nil, fmt.Errorf("JSON path is longer than the limit of %d bytes", MaxPath)
	}
	path := &Path{Legacy: text != "$" && !strings.HasPrefix(text, "$.") && !strings.HasPrefix(text, "$[")}
	switch {
	case !path.Legacy:
	case text == ".":
		text = "$"
	case strings.HasPrefix(text, ".") || strings.HasPrefix(text, "["):
		text = "$" + text
	default:
		text = "$." + text
	}
	p := pathParser{text: text, pos: 1}
	p.require(utf8.ValidString(text), "UTF-8")
	path.segments = p.segments()
	p.skipSpace()
	p.require(p.pos == len(p.text), "'.' or '['")
	return path, p.err
}

// pathParser descends recursively. At its first error it jumps to the end, where every loop stops.
type pathParser struct {
	text       string
	pos, depth int
	err        error
}

func (p *pathParser) require(ok bool, what string) {
	if !ok && p.err == nil {
		p.err = fmt.Errorf("JSON path error at position %d of %.100q: expected %s", p.pos+1, p.text, what)
		p.pos = len(p.text)
	}
}

func (p *pathParser) peek() byte {
	if p.pos == len(p.text) {
		return 0
	}
	return p.text[p.pos]
}

// run consumes bytes for as long as they are, or are not, among some.
func (p *pathParser) run(some string, among bool) string {
	start := p.pos
	for p.pos < len(p.text) && strings.IndexByte(some, p.text[p.pos]) >= 0 == among {
		p.pos++
	}
	return p.text[start:p.pos]
}

func (p *pathParser) skipSpace() { p.run(" \t\r\n", true) }

func (p *pathParser) accept(token string) bool {
	p.skipSpace()
	found := strings.HasPrefix(p.text[p.pos:], token)
	if found {
		p.pos += len(token)
	}
	return found
}

func (p *pathParser) segments() (segments []segment) {
	for {
		descends := p.accept("..")
		dotted := descends || p.accept(".")
		switch {
		case p.accept("["):
			s := segment{descends: descends}
			for more := true; more; more = p.accept(",") {
				s.selectors = append(s.selectors, p.selector())
			}
			p.require(p.accept("]"), "']'")
			segments = append(segments, s)
		case !dotted:
			return segments
		case p.accept("*"):
			segments = append(segments, segment{descends, []selector{{kind: selectAll}}})
		default:
			name := p.run(" \t\r\n.[]()<>=!&|,*?'\"", false)
			p.require(name != "", "a name")
			segments = append(segments, segment{descends, []selector{{name: Quote(name)}}})
		}
	}
}

func (p *pathParser) selector() selector {
	switch {
	case p.accept("*"):
		return selector{kind: selectAll}
	case p.accept("?"):
		return selector{kind: selectFilter, filter: p.either()}
	case p.peek() == '"' || p.peek() == '\'':
		return selector{name: p.quoted()}
	}
	start, given := p.integer(0)
	if !p.accept(":") {
		p.require(given, "a quoted name, an index, a slice, '*' or '?'")
		return selector{kind: selectIndex, start: start}
	}
	s := selector{kind: selectSlice, start: start, step: 1}
	if s.end, _ = p.integer(math.MaxInt32); p.accept(":") {
		s.step, _ = p.integer(1)
		p.require(s.step > 0, "a positive step")
	}
	return s
}

func (p *pathParser) integer(otherwise int) (n int, given bool) {
	p.skipSpace()
	digits := p.run("-0123456789", true)
	if digits == "" {
		return otherwise, false
	}
	n, err := strconv.Atoi(digits)
	p.require(err == nil, "an integer")
	return min(max(n, math.MinInt32), math.MaxInt32), true
}

// quoted reads a string in either kind of quotes. A backslash that starts no escape of JSON's stands for itself.
func (p *pathParser) quoted() Text {
	quote, text := p.peek(), []byte{'"'}
	for p.pos++; p.pos < len(p.text) && p.peek() != quote; p.pos++ {
		c := p.peek()
		if c == '\\' && p.pos+1 < len(p.text) {
			if next := p.text[p.pos+1]; strings.IndexByte(`"\/bfnrtu`, next) >= 0 {
				text = append(text, c, next)
				p.pos++
				continue
			} else if next == '\'' {
				p.pos++
			}
		}
		escaped := Quote(p.text[p.pos : p.pos+1])
		text = append(text, escaped[1:len(escaped)-1]...)
	}
	t, err := Parse(string(text) + `"`)
	p.require(err == nil && p.accept(string(quote)), "a valid string")
	return t
}

func (p *pathParser) either() condition {
	p.depth++
	p.require(p.depth <= maxPathNesting, "less nesting of filters and parentheses")
	var choices [][]condition
	for more := true; more; more = p.accept("||") {
		var all []condition
		for more := true; more; more = p.accept("&&") {
			all = append(all, p.test())
		}
		choices = append(choices, all)
	}
	p.depth--
	return func(n *Node) bool {
		return slices.ContainsFunc(choices, func(all []condition) bool {
			return !slices.ContainsFunc(all, func(holds condition) bool {
				n.doc.spend(2)
				return !holds(n)
			})
		})
	}
}

func (p *pathParser) test() condition {
	if p.accept("!") {
		holds := p.positive()
		return func(n *Node) bool { return !holds(n) }
	}
	return p.positive()
}

func (p *pathParser) positive() condition {
	if p.accept("(") {
		holds := p.either()
		p.require(p.accept(")"), "')'")
		return holds
	}
	left := p.operand()
	for _, operator := range []string{"==", "!=", "<=", ">=", "=~", "<", ">"} {
		if p.accept(operator) {
			return comparison(operator, left, p.operand())
		}
	}
	return func(n *Node) bool { return len(left(n)) > 0 }
}

func (p *pathParser) operand() operand {
	var literal Text
	switch {
	case p.accept("@"):
		segments := p.segments()
		return func(n *Node) []*Node { return follow(n, segments) }
	case p.accept("$"):
		segments := p.segments()
		return func(n *Node) []*Node { return follow(n.doc.Root, segments) }
	case p.peek() == '"' || p.peek() == '\'':
		literal = p.quoted()
	default:
		start := p.pos
		if p.peek() == '[' || p.peek() == '{' {
			p.pos += valueLength(p.text[start:])
		} else {
			p.run(" \t\r\n)],&|<>=!", false)
		}
		var err error
		literal, err = Parse(p.text[start:p.pos])
		p.require(err == nil, "'@', '$' or a JSON value")
	}
	var nodes []*Node
	return func(n *Node) []*Node {
		if nodes == nil || nodes[0].doc != n.doc {
			nodes = []*Node{n.doc.Literal(literal)}
		}
		return nodes
	}
}
