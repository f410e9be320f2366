package engine

// replyList builds an aggregate reply, and fails as soon as that is too large.
type replyList struct {
	items []Reply
	left  int
	limit int
	most  int // elements, nested ones included
	count int
}

// itemOverhead is the least that an element of an aggregate counts for, which
// keeps the memory that a reply holds within a small multiple of its limit.
const itemOverhead = 4

// list starts a reply that will have at least n elements.
func (c *Call) list(n int) replyList {
	if n < 0 || n > c.maxItems() {
		fail(errTooManyItems(c.maxItems()))
	}
	l := replyList{left: c.maxReply, limit: c.maxReply, most: c.maxItems()}
	// What a script's commands return must not outlive the script's use of it.
	if n == 0 || n > maxRoom || c.depth > 1 {
		l.items = make([]Reply, 0, n)
	} else {
		l.items = c.out.items(n)
	}
	return l
}

// MaxReplyItems bounds the elements of a batch's replies, which take some 60 bytes of memory each.
const MaxReplyItems = 1 << 22

// maxElements bounds a collection that one command builds in memory.
const maxElements = 1 << 24

// maxItems bounds the elements of the running command's reply. A script's memory holds fewer.
func (c *Call) maxItems() int {
	if c.depth > 1 {
		return maxScriptItems
	}
	return min(c.maxReply/itemOverhead, MaxReplyItems)
}

func (l *replyList) add(r Reply) {
	bytes, count := weight(r.Items)
	*l.next(len(r.Str)+bytes, 1+count) = r
}

// text adds a string in place, without copying a whole Reply.
func (l *replyList) text(kind Kind, s string) {
	r := l.next(len(s), 1)
	r.Kind, r.Str = kind, s
}

// next returns the place, as yet zero, of an element of so many bytes and elements.
func (l *replyList) next(bytes, count int) *Reply {
	if l.left -= bytes + itemOverhead; l.left < 0 {
		fail(errReplyTooLarge(l.limit))
	}
	if l.count += count; l.count > l.most {
		fail(errTooManyItems(l.most))
	}
	n := len(l.items)
	if n < cap(l.items) {
		l.items = l.items[:n+1]
	} else {
		l.items = append(l.items, Reply{})
	}
	return &l.items[n]
}

// Size returns about the bytes that replies take to send.
func Size(replies []Reply) int {
	bytes, _ := weight(replies)
	return bytes
}

// weight returns the bytes that items count for, and their number at every depth.
func weight(items []Reply) (bytes, count int) {
	for i := range items {
		if bytes += len(items[i].Str) + itemOverhead; len(items[i].Items) > 0 {
			b, n := weight(items[i].Items)
			bytes, count = bytes+b, count+n
		}
	}
	return bytes, count + len(items)
}

func (l *replyList) bulk(s string) { l.text(KindBulk, s) }

// as finishes the reply as KindArray, KindSet or KindMap.
func (l *replyList) as(kind Kind) Reply { return Reply{Kind: kind, Items: l.items} }

// array finishes the reply as an array.
func (l *replyList) array() Reply { return l.as(KindArray) }

// pairs finishes a reply of members and their values in turn: flat in RESP2, an array each in RESP3.
func (c *Call) pairs(l *replyList) Reply {
	if !c.resp3 {
		return l.array()
	}
	return l.nested()
}

// nested finishes the reply as an array with an array for each two elements.
func (l *replyList) nested() Reply {
	nested := make([]Reply, len(l.items)/2)
	for i := range nested {
		nested[i] = Array(l.items[2*i : 2*i+2]...)
	}
	return Array(nested...)
}
