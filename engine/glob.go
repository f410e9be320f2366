package engine

import "strings"

// MaxPattern bounds the length of a glob pattern, and so a Glob's memory.
const MaxPattern = 128 << 10

// Glob is a compiled pattern of KEYS, SCAN and PSUBSCRIBE. It is safe for concurrent use.
//
// What lies between two stars has a fixed width, so its leftmost match is as
// good as any: matching never backtracks.
type Glob struct {
	parts      []globPart // around the stars
	takesEmpty bool
}

// globPart is literal text, or else the bytes that each position accepts.
type globPart struct {
	text string
	sets []byteSet
	// masks, for a wide part, has a row for each byte: the positions that accept it.
	masks []uint64
}

type byteSet [4]uint64

func (s *byteSet) add(b byte)      { s[b>>6] |= 1 << (b & 63) }
func (s *byteSet) has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }
func (s *byteSet) invert()         { s[0], s[1], s[2], s[3] = ^s[0], ^s[1], ^s[2], ^s[3] }

// CompileGlob compiles a pattern, which should be at most MaxPattern long. Every pattern is valid.
func CompileGlob(pattern string) *Glob {
	g := &Glob{takesEmpty: pattern == "" || pattern == "*"} // in Redis "**" does not
	for {
		part, rest := compileGlobPart(pattern)
		if g.parts = append(g.parts, part); rest == "" {
			return g
		}
		pattern = strings.TrimLeft(rest, "*")
	}
}

// globArg compiles a pattern argument into a test of names. Both count toward a script's budget.
func (c *Call) globArg(pattern string) (matches func(string) bool) {
	if len(pattern) > MaxPattern {
		fail(Errorf("ERR pattern is longer than the limit of %d bytes", MaxPattern))
	}
	c.db.Visits += 4 * len(pattern)
	glob := CompileGlob(pattern)
	return func(s string) bool {
		c.passOver(len(s) * (1 + len(pattern)/64))
		return glob.Match(s)
	}
}

// compileGlobPart compiles p up to its first star.
func compileGlobPart(p string) (part globPart, rest string) {
	var text []byte
	for p != "" && p[0] != '*' {
		var set byteSet
		switch p[0] {
		case '?':
			set.invert()
			p = p[1:]
		case '[':
			set, p = compileGlobClass(p[1:])
		default:
			if p[0] == '\\' && len(p) > 1 {
				p = p[1:]
			}
			set.add(p[0])
			text, p = append(text, p[0]), p[1:]
		}
		part.sets = append(part.sets, set)
	}
	if len(text) == len(part.sets) {
		return globPart{text: string(text)}, p
	}
	if words := (len(part.sets) + 63) / 64; len(part.sets) > 16 {
		part.masks = make([]uint64, 256*words)
		for i := range part.sets {
			for b := range 256 {
				if part.sets[i].has(byte(b)) {
					part.masks[b*words+i/64] |= 1 << (i % 64)
				}
			}
		}
	}
	return part, p
}

// compileGlobClass compiles what follows a "[". The end of the pattern closes a class too.
func compileGlobClass(p string) (set byteSet, rest string) {
	p, negated := strings.CutPrefix(p, "^")
	for p != "" && p[0] != ']' {
		switch {
		case p[0] == '\\' && len(p) > 1:
			set.add(p[1])
			p = p[2:]
		case len(p) > 2 && p[1] == '-':
			from, to := int(int8(p[0])), int(int8(p[2])) // Redis compares signed bytes
			for b := min(from, to); b <= max(from, to); b++ {
				set.add(byte(b))
			}
			p = p[3:]
		default:
			set.add(p[0])
			p = p[1:]
		}
	}
	if negated {
		set.invert()
	}
	return set, strings.TrimPrefix(p, "]")
}

// Match reports whether all of s matches the pattern.
func (g *Glob) Match(s string) bool {
	if s == "" {
		return g.takesEmpty
	}
	first, last := &g.parts[0], &g.parts[len(g.parts)-1]
	if len(g.parts) == 1 {
		return len(s) == first.width() && first.begins(s)
	}
	end := len(s) - last.width()
	if end < first.width() || !first.begins(s) || !last.begins(s[end:]) {
		return false
	}
	s = s[first.width():end]
	for i := 1; i < len(g.parts)-1; i++ {
		at := g.parts[i].index(s)
		if at < 0 {
			return false
		}
		s = s[at+g.parts[i].width():]
	}
	return true
}

func (p *globPart) width() int { return len(p.text) + len(p.sets) }

// begins reports whether s, which is wide enough, begins with a match of p.
func (p *globPart) begins(s string) bool {
	for i := range p.sets {
		if !p.sets[i].has(s[i]) {
			return false
		}
	}
	return strings.HasPrefix(s, p.text)
}

// index returns where the first match of p in s begins, or -1.
func (p *globPart) index(s string) int {
	width := p.width()
	switch {
	case p.sets == nil:
		return strings.Index(s, p.text)
	case p.masks == nil || len(s) < width:
		for at := 0; at+width <= len(s); at++ {
			if p.begins(s[at:]) {
				return at
			}
		}
		return -1
	}
	// Shift-and: bit i of alive says that the first i+1 positions match what was just read.
	alive := make([]uint64, len(p.masks)/256)
	for at := range len(s) {
		carry, mask := uint64(1), p.masks[int(s[at])*len(alive):]
		for i, word := range alive {
			alive[i], carry = (word<<1|carry)&mask[i], word>>63
		}
		if alive[(width-1)/64]>>((width-1)%64) != 0 {
			return at + 1 - width
		}
	}
	return -1
}
