package document

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Path is a parsed JSONPath, or one of RedisJSON's older paths.
type Path struct {
	// Legacy is set if the path does not start with $. Commands then answer for one match, not with a list.
	Legacy   bool
	segments []segment
}

// segment selects among the children of each value so far or, if it descends, of all within them too.
type segment struct {
	descends  bool
	selectors []selector
}

type selectorKind uint8

const (
	selectName selectorKind = iota
	selectIndex
	selectSlice
	selectAll
	selectFilter
)

type selector struct {
	kind             selectorKind
	name             Text
	start, end, step int // an index is its start
	filter           condition
}

type (
	// A condition tests a candidate.
	condition func(*Node) bool
	// An operand gives the values that one side of a comparison has for a candidate.
	operand func(*Node) []*Node
)

// IsRoot reports whether p is the whole document.
func (p *Path) IsRoot() bool { return len(p.segments) == 0 }

// Find returns the values that p matches.
func (d *Doc) Find(p *Path) []*Node { return follow(d.Root, p.segments) }

func follow(start *Node, segments []segment) []*Node {
	nodes := []*Node{start}
	for i := 0; i < len(segments) && len(nodes) > 0; i++ {
		var next []*Node
		for _, n := range nodes {
			next = segments[i].apply(next, n)
		}
		nodes = next
	}
	return nodes
}

func (s *segment) apply(found []*Node, n *Node) []*Node {
	if n.doc.spend(1); !n.Kind().IsContainer() {
		return found
	}
	for i := range s.selectors {
		before := len(found)
		found = s.selectors[i].apply(found, n)
		n.doc.spend(1 + 6*(len(found)-before))
	}
	if s.descends {
		for child := range n.Children() {
			found = s.apply(found, child)
		}
	}
	return found
}

func (s *selector) apply(found []*Node, n *Node) []*Node {
	switch {
	case s.kind == selectName:
		if child := n.member(s.name); child != nil {
			found = append(found, child)
		}
	case s.kind == selectAll || s.kind == selectFilter:
		for child := range n.Children() {
			if s.kind == selectAll || s.filter(child) {
				found = append(found, child)
			}
		}
	case n.Kind() != Array:
	case s.kind == selectIndex:
		length := n.Len()
		if i := fromEnd(s.start, length); i >= 0 && i < length {
			found = append(found, n.At(i))
		}
	default:
		length := n.Len()
		for i, end := max(fromEnd(s.start, length), 0), min(fromEnd(s.end, length), length); i < end; i += s.step {
			found = append(found, n.At(i))
		}
	}
	return found
}

func fromEnd(i, length int) int {
	if i < 0 {
		return i + length
	}
	return i
}

// ErrNotStatic refuses to create a member at a path that could match more than one value.
var ErrNotStatic = errors.New("wrong static path")

// Add creates the member that p, which matches nothing, names. It reports whether its object exists.
func (d *Doc) Add(p *Path, value Text) bool {
	if slices.ContainsFunc(p.segments, func(s segment) bool {
		return s.descends || len(s.selectors) > 1 || s.selectors[0].kind > selectIndex
	}) {
		d.fail(ErrNotStatic)
	}
	last := len(p.segments) - 1
	wanted, parents := p.segments[last].selectors[0], follow(d.Root, p.segments[:last])
	if wanted.kind == selectIndex {
		d.fail(errors.New("array index out of range"))
	}
	if len(parents) == 0 || parents[0].Kind() != Object {
		return false
	}
	parents[0].add(wanted.name, value)
	return true
}

// AddMerged is Add for a patch.
func (d *Doc) AddMerged(p *Path, patch Text) bool { return d.Add(p, withoutNulls(patch)) }

// compare orders two numbers or two strings.
func (n *Node) compare(other *Node) (order int, ok bool) {
	n.doc.spend(2)
	a, b := n.Kind(), other.Kind()
	if !a.IsContainer() && !b.IsContainer() {
		n.doc.spend((len(n.text) + len(other.text)) / bytesPerUnit)
	}
	switch {
	case a == Integer && b == Integer:
		return cmp.Compare(n.text.Int(), other.text.Int()), true
	case a.IsNumeric() && b.IsNumeric():
		return cmp.Compare(n.text.Float(), other.text.Float()), true
	case a == String && b == String:
		return strings.Compare(n.text.Unquote(), other.text.Unquote()), true
	}
	return 0, false
}

// comparison holds if some value on the left and some on the right satisfy it; != is the opposite of ==.
func comparison(operator string, left, right operand) condition {
	var search regexpSearch
	holds := func(a, b *Node) bool {
		switch operator {
		case "==", "!=":
			if order, ok := a.compare(b); ok {
				return order == 0 // a filter takes 1 for 1.0
			}
			return a.Equal(b)
		case "=~":
			return search.matches(a, b)
		}
		order, ok := a.compare(b)
		return ok && (order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2)
	}
	return func(n *Node) bool {
		others := right(n)
		return slices.ContainsFunc(left(n), func(a *Node) bool {
			return slices.ContainsFunc(others, func(b *Node) bool { return holds(a, b) })
		}) != (operator == "!=")
	}
}

// regexpSearch remembers the latest pattern. One that is not valid matches nothing.
type regexpSearch struct {
	pattern  Text
	compiled *regexp.Regexp
	weight   int
}

func (r *regexpSearch) matches(text, pattern *Node) bool {
	d := text.doc
	if d.spend(2); text.Kind() != String || pattern.Kind() != String {
		return false
	}
	if pattern.text != r.pattern {
		// A counted repetition multiplies the size of the program, by at most this.
		const mostRepeats = 1000
		r.pattern, r.weight = pattern.text, len(pattern.text)
		if strings.Contains(string(r.pattern), "{") {
			d.spend(r.weight * mostRepeats)
			r.weight *= 8
		}
		d.spend(r.weight * 256)
		r.compiled, _ = regexp.Compile(r.pattern.Unquote())
	}
	d.spend(1 + len(text.text)*r.weight/64)
	return r.compiled != nil && r.compiled.MatchString(text.text.Unquote())
}
