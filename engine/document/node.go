package document

import (
	"iter"
	"slices"

	"cistern/snapshot/record"
)

// Node is one value of a document.
type Node struct {
	doc    *Doc
	parent *Node
	name   Text   // quoted, in an object
	key    string // of its item, if the parent is spread
	// text is the stored form. Once a container that is not spread has been
	// opened, its children count instead.
	text                Text
	children            []*Node
	opened, dirty, gone bool
}

// Kind returns n's type.
func (n *Node) Kind() Kind { return n.text.Kind() }

// Name returns the name of a member of an object.
func (n *Node) Name() string { return n.name.Unquote() }

// Gone reports whether n was deleted or replaced along with something around it.
// Such a Node must not be used.
func (n *Node) Gone() bool { return n.gone }

// Text returns n as JSON.
func (n *Node) Text() Text {
	if n.opened || n.text.isSpread() {
		return Text(n.appendTo(nil))
	}
	n.doc.spend(1 + len(n.text)/bytesPerUnit)
	return n.text
}

func (n *Node) appendTo(out []byte) []byte {
	if !n.opened {
		return n.doc.appendSpread(out, n.text)
	}
	start := len(out)
	for _, child := range n.children {
		n.doc.spend(1 + len(child.name)/bytesPerUnit)
		out = child.appendTo(appendName(out, child.name))
	}
	return enclose(out, start, n.Kind())
}

func (n *Node) newChild(name, text Text) *Node {
	n.doc.spend(nodeUnits)
	return &Node{doc: n.doc, parent: n, name: name, text: text}
}

// open returns the children of a value that is not spread.
func (n *Node) open() []*Node {
	if !n.opened && n.Kind().IsContainer() {
		n.opened = true
		n.doc.spend(len(n.text) / bytesPerUnit)
		for name, text := range n.text.Children() {
			n.children = append(n.children, n.newChild(name, text))
		}
	}
	return n.children
}

// load returns the one Node of an item of a spread container.
func (n *Node) load(it record.Item) *Node {
	d := n.doc
	child := d.loaded[it.Key]
	if child == nil {
		if d.loaded == nil {
			d.loaded = map[string]*Node{}
		}
		child = n.newChild(split(n.text, it))
		child.key, d.loaded[it.Key] = it.Key, child
	}
	d.spend(2)
	return child
}

// Len returns the number of n's children.
func (n *Node) Len() int {
	if !n.text.isSpread() {
		return len(n.open())
	}
	from, to := n.doc.span(treeChildren, n.text)
	return to - from
}

// At returns child i, which must exist.
func (n *Node) At(i int) *Node {
	if !n.text.isSpread() {
		return n.open()[i]
	}
	t := n.doc.entry.Tree(treeChildren)
	from, _ := t.Search(n.text.number())
	return n.load(t.At(from + i))
}

// Children yields n's children, if it has any. Nothing may be changed meanwhile.
func (n *Node) Children() iter.Seq[*Node] { return n.Range(0, n.Len()) }

// Range yields the children from one index up to another, which is at most Len.
func (n *Node) Range(from, to int) iter.Seq[*Node] {
	if from = min(from, to); !n.text.isSpread() {
		n.doc.spend(to - from)
		return slices.Values(n.open()[from:to])
	}
	return func(yield func(*Node) bool) {
		first, _ := n.doc.span(treeChildren, n.text)
		for it := range n.doc.entry.Tree(treeChildren).Ascend(first+from, first+to) {
			if !yield(n.load(it)) {
				return
			}
		}
	}
}

// member returns the member with a quoted name, or nil.
func (n *Node) member(name Text) *Node {
	switch {
	case n.Kind() != Object:
	case n.text.isSpread():
		n.doc.spend(nodeUnits + len(name)/bytesPerUnit)
		if position, found := n.doc.entry.Tree(treeNames).Get(n.text.number() + string(name)); found {
			key := n.text.number() + position
			value, _ := n.doc.entry.Tree(treeChildren).Get(key)
			return n.load(record.Item{Key: key, Value: value})
		}
	default:
		n.doc.spend(1 + len(n.open())/4)
		if i := slices.IndexFunc(n.children, func(child *Node) bool { return child.name == name }); i >= 0 {
			return n.children[i]
		}
	}
	return nil
}

// touch notes that the stored text which holds n must be written again.
func (n *Node) touch() {
	for n.parent != nil && n.key == "" {
		n = n.parent
	}
	if !n.dirty {
		n.dirty, n.doc.dirty = true, append(n.doc.dirty, n)
	}
}

// admit charges for a value that will lie so many levels below n, and checks its depth.
func (n *Node) admit(t Text, below int) {
	n.doc.spend(1 + len(t)/bytesPerUnit)
	for above := n.parent; above != nil; above = above.parent {
		below++
	}
	if below+t.depth() > MaxDepth {
		n.doc.fail(errTooDeep)
	}
}

// empty drops all that lies within n.
func (n *Node) empty() {
	if n.text.isSpread() {
		n.doc.dropSpread(n.text)
	}
	for _, child := range n.children {
		child.drop()
	}
	n.children, n.opened = nil, false
}

func (n *Node) drop() {
	n.empty()
	n.gone = true
}

// Replace gives n another value.
func (n *Node) Replace(t Text) {
	n.admit(t, 0)
	if d := n.doc; n == d.Root && n.text.isSpread() {
		// No page need be read to drop them all.
		d.entry.Put(record.JSON, "null", d.entry.Expiry())
		for _, inner := range d.loaded {
			inner.dropOpened()
		}
		d.loaded, d.numbers, n.text = nil, 0, t
	}
	n.empty()
	n.text = t
	n.touch()
}

func (n *Node) dropOpened() {
	n.gone = true
	for _, child := range n.children {
		child.dropOpened()
	}
}

// Insert adds elements to an array before element i.
func (n *Node) Insert(i int, values ...Text) { n.insert(i, "", values) }

func (n *Node) insert(i int, name Text, values []Text) {
	for _, t := range values {
		n.admit(t, 1)
	}
	if n.text.isSpread() {
		n.doc.insertItems(n.text, i, name, values)
		return
	}
	added := make([]*Node, len(values))
	for k, t := range values {
		added[k] = n.newChild(name, t)
	}
	n.children = slices.Insert(n.open(), i, added...)
	n.touch()
}

// add gives an object a member that it lacks.
func (n *Node) add(name, value Text) { n.insert(n.Len(), name, []Text{value}) }

// Cut deletes a range of an array's elements.
func (n *Node) Cut(from, to int) {
	if n.text.isSpread() {
		first, _ := n.doc.span(treeChildren, n.text)
		n.doc.dropItems(n.text, first+from, first+to)
		return
	}
	for _, child := range n.open()[from:to] {
		child.drop()
	}
	n.doc.spend(len(n.children) / bytesPerUnit)
	n.children = slices.Delete(n.children, from, to)
	n.touch()
}

// Delete removes n, which is not the root, from its container.
func (n *Node) Delete() {
	d, parent := n.doc, n.parent
	if n.key == "" {
		i := slices.Index(parent.children, n)
		parent.Cut(i, i+1)
		return
	}
	if n.name != "" {
		d.entry.Tree(treeNames).Remove(parent.text.number() + string(n.name))
	}
	rank, _ := d.entry.Tree(treeChildren).Search(n.key)
	d.dropItems(parent.text, rank, rank+1)
}

// Merge applies a patch as RFC 7396 says.
func (n *Node) Merge(patch Text) {
	if patch.Kind() != Object || n.Kind() != Object {
		n.Replace(withoutNulls(patch))
		return
	}
	n.doc.spend(len(patch) / bytesPerUnit)
	for name, value := range patch.Children() {
		switch child := n.member(name); {
		case child == nil && value != "null":
			n.add(name, withoutNulls(value))
		case child == nil:
		case value == "null":
			child.Delete()
		default:
			child.Merge(value)
		}
	}
}

// withoutNulls returns what a patch makes of a value that is not an object.
func withoutNulls(patch Text) Text {
	if patch.Kind() != Object {
		return patch
	}
	return Text(appendWithoutNulls(nil, patch))
}

func appendWithoutNulls(out []byte, patch Text) []byte {
	if patch.Kind() != Object {
		return append(out, patch...)
	}
	start := len(out)
	for name, value := range patch.Children() {
		if value != "null" {
			out = appendWithoutNulls(appendName(out, name), value)
		}
	}
	return enclose(out, start, Object)
}

// Literal returns a Node that is no part of the document, to compare with those that are.
func (d *Doc) Literal(t Text) *Node { return &Node{doc: d, text: t} }

// Equal reports whether two values are the same, whatever the order of their
// members. An Integer never equals a Number.
func (n *Node) Equal(other *Node) bool {
	kind := n.Kind()
	if order, ok := n.compare(other); ok {
		return order == 0 && kind == other.Kind()
	}
	if kind != other.Kind() || !kind.IsContainer() {
		return kind == other.Kind() && n.text == other.text
	}
	if n.Len() != other.Len() {
		return false
	}
	i := 0
	for child := range n.Children() {
		counterpart := other.member(child.name)
		if kind == Array {
			counterpart = other.At(i)
		}
		if i++; counterpart == nil || !child.Equal(counterpart) {
			return false
		}
	}
	return true
}
