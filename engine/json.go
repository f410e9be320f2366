package engine

import (
	"slices"
	"strings"

	"cistern/engine/document"
	"cistern/snapshot/record"
)

func init() {
	const grows = Write | Grows
	register("json", []Command{
		{Name: "json.set", Arity: -4, Flags: grows, Keys: firstKey, Run: cmdJSONSet, Differs: "Numbers keep the form in which they were written."},
		{Name: "json.mset", Arity: -4, Flags: grows, Keys: Span{1, -1, 3}, Run: cmdJSONMSet},
		{Name: "json.merge", Arity: 4, Flags: grows, Keys: firstKey, Run: cmdJSONMerge},
		{Name: "json.get", Arity: -2, Keys: firstKey, Run: cmdJSONGet, Differs: "There is no FORMAT option."},
		{Name: "json.mget", Arity: -3, Keys: Span{1, -2, 1}, Run: cmdJSONMGet},
		{Name: "json.del", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdJSONDel},
		{Name: "json.forget", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdJSONDel},
		{Name: "json.clear", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdJSONClear},
		{Name: "json.type", Arity: -2, Keys: firstKey, Run: cmdJSONType},
		{Name: "json.resp", Arity: -2, Keys: firstKey, Run: cmdJSONResp},
		{Name: "json.toggle", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdJSONToggle},
		{Name: "json.numincrby", Arity: 4, Flags: grows, Keys: firstKey, Run: jsonArithmetic(false)},
		{Name: "json.nummultby", Arity: 4, Flags: grows, Keys: firstKey, Run: jsonArithmetic(true)},
		{Name: "json.strappend", Arity: -3, Flags: grows, Keys: firstKey, Run: cmdJSONStrAppend},
		{Name: "json.strlen", Arity: -2, Keys: firstKey, Run: jsonLength(document.String)},
		{Name: "json.objlen", Arity: -2, Keys: firstKey, Run: jsonLength(document.Object)},
		{Name: "json.objkeys", Arity: -2, Keys: firstKey, Run: cmdJSONObjKeys},
		{Name: "json.arrlen", Arity: -2, Keys: firstKey, Run: jsonLength(document.Array)},
		{Name: "json.arrappend", Arity: -4, Flags: grows, Keys: firstKey, Run: cmdJSONArrAppend},
		{Name: "json.arrinsert", Arity: -5, Flags: grows, Keys: firstKey, Run: cmdJSONArrInsert},
		{Name: "json.arrindex", Arity: -4, Keys: firstKey, Run: cmdJSONArrIndex},
		{Name: "json.arrpop", Arity: -2, Flags: Write, Keys: firstKey, Run: cmdJSONArrPop},
		{Name: "json.arrtrim", Arity: 5, Flags: Write, Keys: firstKey, Run: cmdJSONArrTrim},
		{Name: "json.debug", Arity: -2},
		{Name: "json.debug|memory", Arity: -3, Keys: Span{2, 2, 1}, Run: cmdJSONMemory, Differs: "Counts the bytes of the value's text."},
		{Name: "json.debug|help", Arity: 2, Run: helpLines(
			"JSON.DEBUG <subcommand> [<arg> ...]. Subcommands are:",
			"MEMORY <key> [<path>]", "    Return the length of a value's text.",
			"HELP", "    Print this help.")},
	})
}

// setJSON sets what a path matches, or else the member that it names, and reports whether it did.
func (c *Call) setJSON(key string, path *document.Path, value document.Text, condition string, merge bool) bool {
	e := c.readJSON(key)
	fresh := !e.Exists()
	if fresh {
		if condition == "xx" {
			return false
		}
		require(path.IsRoot(), Error("ERR new objects must be created at the root"))
		c.put(e, record.JSON, "null", 0)
	}
	q := c.queryJSON(e, path)
	switch {
	case len(q.matches) > 0 && (fresh || condition != "nx"):
		for n := range q.live() {
			if merge {
				n.Merge(value)
			} else {
				n.Replace(value)
			}
		}
	case len(q.matches) > 0 || condition == "xx":
		return false
	case merge && !q.AddMerged(path, value), !merge && !q.Add(path, value):
		return false
	}
	q.save()
	return true
}

func okIf(done bool) Reply {
	if done {
		return OK
	}
	return Nil
}

// JSON.SET key path value [NX | XX]
func cmdJSONSet(c *Call, args []string) Reply {
	condition := ""
	if len(args) > 4 {
		condition = lower(args[4])
		require(len(args) == 5 && (condition == "nx" || condition == "xx"), errSyntax)
	}
	return okIf(c.setJSON(args[1], c.pathArg(args[2]), c.jsonArg(args[3]), condition, false))
}

// JSON.MSET key path value [key path value ...]
func cmdJSONMSet(c *Call, args []string) Reply {
	require(len(args)%3 == 1, errArity(c.cmd.Name))
	for set := range slices.Chunk(args[1:], 3) {
		require(c.setJSON(set[0], c.pathArg(set[1]), c.jsonArg(set[2]), "", false), errNoPath)
	}
	return OK
}

// JSON.MERGE key path patch
func cmdJSONMerge(c *Call, args []string) Reply {
	return okIf(c.setJSON(args[1], c.pathArg(args[2]), c.jsonArg(args[3]), "", true))
}

// JSON.GET key [INDENT indent] [NEWLINE newline] [SPACE space] [path ...]
func cmdJSONGet(c *Call, args []string) Reply {
	var layout document.Layout
	var names []string
	for i := 2; i < len(args); i++ {
		var option *string
		switch lower(args[i]) {
		case "indent":
			option = &layout.Indent
		case "newline":
			option = &layout.Newline
		case "space":
			option = &layout.Space
		case "noescape":
			continue
		case "format":
			return Error("ERR the FORMAT option is not supported")
		default:
			names = append(names, args[i])
			continue
		}
		i++
		require(i < len(args), errArity(c.cmd.Name))
		*option = args[i]
	}
	q := c.openJSON(args[1], optionalPath(c, names[:min(len(names), 1)], 0))
	if q == nil {
		return Nil
	}
	var text document.Text
	if len(names) > 1 {
		text = q.textOfEach(names)
	} else {
		text = q.text(q.path.Legacy)
	}
	formatted, ok := layout.Format(text, c.maxReply)
	c.passOver(len(formatted))
	require(ok, errReplyTooLarge(c.maxReply))
	return Bulk(formatted)
}

// text returns the first match, or all of them as an array.
func (q *jsonQuery) text(first bool) document.Text {
	if first {
		require(len(q.matches) > 0, errNoPath)
		return q.matches[0].Text()
	}
	texts := make([]string, len(q.matches))
	for i, n := range q.matches {
		texts[i] = string(n.Text())
	}
	return document.Text("[" + strings.Join(texts, ",") + "]")
}

// textOfEach returns an object with a member for each path.
func (q *jsonQuery) textOfEach(names []string) document.Text {
	legacy := !slices.ContainsFunc(names, func(name string) bool { return !q.c.pathArg(name).Legacy })
	var members []string
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			q.matches = q.Find(q.c.pathArg(name))
			members = append(members, string(document.Quote(name)+":"+q.text(legacy)))
		}
	}
	return document.Text("{" + strings.Join(members, ",") + "}")
}

// JSON.MGET key [key ...] path
func cmdJSONMGet(c *Call, args []string) Reply {
	path, list := c.pathArg(args[len(args)-1]), c.list(len(args)-2)
	for _, key := range args[1 : len(args)-1] {
		r := Nil
		if e := c.find(key); e.Type() == record.JSON {
			if q := c.queryJSON(e, path); len(q.matches) > 0 || !path.Legacy {
				r = Bulk(string(q.text(path.Legacy)))
			}
		}
		list.add(r)
	}
	return list.array()
}

// JSON.DEL key [path], JSON.FORGET key [path]
func cmdJSONDel(c *Call, args []string) Reply {
	q := c.openJSON(args[1], optionalPath(c, args, 2))
	if q == nil {
		return Int(0)
	}
	deleted := 0
	for n := range q.live() {
		if deleted++; n != q.Root {
			n.Delete()
		}
	}
	switch {
	case deleted == 0:
	case q.path.IsRoot() || q.Root.Len() == 0:
		q.entry.Delete()
		q.announce()
	default:
		q.save()
	}
	return Int(deleted)
}

// JSON.CLEAR key [path]
func cmdJSONClear(c *Call, args []string) Reply {
	q, cleared := c.needJSON(args[1], optionalPath(c, args, 2)), 0
	for n := range q.live() {
		switch kind := n.Kind(); {
		case kind == document.Array && n.Len() > 0:
			n.Replace("[]")
		case kind == document.Object && n.Len() > 0:
			n.Replace("{}")
		case kind.IsNumeric() && n.Text().Float() != 0:
			n.Replace("0")
		default:
			continue
		}
		cleared++
	}
	if cleared > 0 {
		q.save()
	}
	return Int(cleared)
}

// JSON.TYPE key [path]
func cmdJSONType(c *Call, args []string) Reply {
	r := Nil
	if q := c.openJSON(args[1], optionalPath(c, args, 2)); q != nil && (len(q.matches) > 0 || !q.path.Legacy) {
		r = q.inspect(anyKind, func(n *document.Node) Reply { return Bulk(string(n.Kind())) })
	}
	if c.resp3 {
		return Array(r)
	}
	return r
}

// JSON.RESP key [path]
func cmdJSONResp(c *Call, args []string) Reply {
	q := c.openJSON(args[1], optionalPath(c, args, 2))
	if q == nil {
		return Nil
	}
	left := document.MaxValues
	var convert func(*document.Node) Reply
	convert = func(n *document.Node) Reply {
		left--
		require(left >= 0, errReplyTooLarge(c.maxReply))
		if !n.Kind().IsContainer() {
			return scalarReply(n.Text())
		}
		r := Array(Status("["))
		if n.Kind() == document.Object {
			r = Array(Status("{"))
		}
		for child := range n.Children() {
			if n.Kind() == document.Object {
				r.Items = append(r.Items, Bulk(child.Name()))
			}
			r.Items = append(r.Items, convert(child))
		}
		return r
	}
	return q.inspect(anyKind, convert)
}

func scalarReply(t document.Text) Reply {
	switch t.Kind() {
	case document.Boolean:
		return Status(string(t))
	case document.Integer:
		return Int(t.Int())
	case document.Number:
		return Double(t.Float())
	case document.String:
		return Bulk(t.Unquote())
	}
	return Nil
}

// JSON.DEBUG MEMORY key [path]
func cmdJSONMemory(c *Call, args []string) Reply {
	path := optionalPath(c, args, 3)
	switch q := c.openJSON(args[2], path); {
	case q != nil:
		return q.inspect(anyKind, func(n *document.Node) Reply { return Int(len(n.Text())) })
	case path.Legacy:
		return Int(0)
	}
	return Array()
}
