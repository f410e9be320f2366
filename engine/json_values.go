package engine

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"cistern/engine/document"
)

// JSON.TOGGLE key [path]
func cmdJSONToggle(c *Call, args []string) Reply {
	q := c.needJSON(args[1], optionalPath(c, args, 2))
	return q.change(document.Boolean, func(n *document.Node) Reply {
		now := n.Text() == "false"
		if n.Replace(document.Text(strconv.FormatBool(now))); q.path.Legacy {
			return Bulk(strconv.FormatBool(now))
		}
		return Flag(now)
	})
}

// JSON.NUMINCRBY key path number, JSON.NUMMULTBY key path number
func jsonArithmetic(multiply bool) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		q, by := c.needJSON(args[1], c.pathArg(args[2])), c.jsonArg(args[3])
		require(by.Kind().IsNumeric(), Error("bad input number"))
		q.path.Legacy = q.path.Legacy && !c.resp3 // RESP3 always gets a list
		r := q.change(document.Number, func(n *document.Node) Reply {
			result := combineJSON(n.Text(), by, multiply)
			if n.Replace(result); c.resp3 {
				return scalarReply(result)
			}
			return Bulk(string(result))
		})
		if q.path.Legacy || c.resp3 {
			return r
		}
		texts := make([]string, len(r.Items))
		for i, item := range r.Items {
			if texts[i] = item.Str; item.Kind == KindNil {
				texts[i] = "null"
			}
		}
		return Bulk("[" + strings.Join(texts, ",") + "]")
	}
}

// combineJSON gives an integer if both numbers are integers and the result fits one.
func combineJSON(a, b document.Text, multiply bool) document.Text {
	exact, f := (*big.Int).Add, a.Float()+b.Float()
	if multiply {
		exact, f = (*big.Int).Mul, a.Float()*b.Float()
	}
	if a.Kind() == document.Integer && b.Kind() == document.Integer {
		if n := exact(new(big.Int), big.NewInt(a.Int()), big.NewInt(b.Int())); n.IsInt64() {
			return document.Text(strconv.FormatInt(n.Int64(), 10))
		}
	}
	require(!math.IsInf(f, 0), Error("ERR result is not a number"))
	return document.FloatText(f)
}

// JSON.STRAPPEND key [path] string
func cmdJSONStrAppend(c *Call, args []string) Reply {
	last := len(args) - 1
	q, more := c.needJSON(args[1], optionalPath(c, args[:last], 2)), c.jsonArg(args[last])
	require(more.Kind() == document.String, errWrongKind(document.String))
	return q.change(document.String, func(n *document.Node) Reply {
		old := n.Text()
		joined := old[:len(old)-1] + more[1:]
		n.Replace(joined)
		return Int(len(joined.Unquote()))
	})
}

// inspectJSON answers a command of the form "name key [path]", which has nil for a missing key if the path is a legacy one.
func (c *Call) inspectJSON(args []string, kind document.Kind, visit func(*document.Node) Reply) Reply {
	path := optionalPath(c, args, 2)
	q := c.openJSON(args[1], path)
	if path.Legacy && (q == nil || len(q.matches) == 0 && kind == document.Object) {
		return Nil
	}
	if q == nil && c.cmd.Name == "json.objlen" {
		return errNoPathTo(kind)
	}
	require(q != nil, errNoDocument)
	return q.inspect(kind, visit)
}

// JSON.STRLEN key [path], JSON.ARRLEN key [path], JSON.OBJLEN key [path]
func jsonLength(kind document.Kind) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		return c.inspectJSON(args, kind, func(n *document.Node) Reply {
			if kind == document.String {
				return Int(len(n.Text().Unquote()))
			}
			return Int(n.Len())
		})
	}
}

// JSON.OBJKEYS key [path]
func cmdJSONObjKeys(c *Call, args []string) Reply {
	return c.inspectJSON(args, document.Object, func(n *document.Node) Reply {
		list := c.list(n.Len())
		for child := range n.Children() {
			list.bulk(child.Name())
		}
		return list.array()
	})
}

func (c *Call) jsonArgs(args []string) []document.Text {
	values := make([]document.Text, len(args))
	for i, arg := range args {
		values[i] = c.jsonArg(arg)
	}
	return values
}

// JSON.ARRAPPEND key path value [value ...]
func cmdJSONArrAppend(c *Call, args []string) Reply {
	values := c.jsonArgs(args[3:])
	return c.needJSON(args[1], c.pathArg(args[2])).change(document.Array, func(n *document.Node) Reply {
		n.Insert(n.Len(), values...)
		return Int(n.Len())
	})
}

// JSON.ARRINSERT key path index value [value ...]
func cmdJSONArrInsert(c *Call, args []string) Reply {
	index, values := intArg(args[3]), c.jsonArgs(args[4:])
	return c.needJSON(args[1], c.pathArg(args[2])).change(document.Array, func(n *document.Node) Reply {
		length := int64(n.Len())
		require(index >= -length && index <= length, Error("ERR index out of bounds"))
		n.Insert(arrayPlace(index, n.Len()), values...)
		return Int(n.Len())
	})
}

// arrayPlace returns the place from 0 to length nearest to an index, which may count from the end.
func arrayPlace(index int64, length int) int {
	if index < 0 {
		index += int64(length)
	}
	return int(min(max(index, 0), int64(length)))
}

// JSON.ARRINDEX key path value [start [stop]]
func cmdJSONArrIndex(c *Call, args []string) Reply {
	require(len(args) <= 6, errArity(c.cmd.Name))
	var bounds [2]int64
	for i, arg := range args[4:] {
		bounds[i] = intArg(arg)
	}
	q := c.openJSON(args[1], c.pathArg(args[2]))
	require(q != nil, errNoPath)
	wanted := q.Literal(c.jsonArg(args[3]))
	return q.inspect(document.Array, func(n *document.Node) Reply {
		stop := n.Len()
		i := max(min(arrayPlace(bounds[0], stop), stop-1), 0)
		if bounds[1] != 0 {
			stop = arrayPlace(bounds[1], stop)
		}
		for child := range n.Range(i, stop) {
			if child.Equal(wanted) {
				return Int(i)
			}
			i++
		}
		return Int(-1)
	})
}

// JSON.ARRPOP key [path [index]]
func cmdJSONArrPop(c *Call, args []string) Reply {
	index := int64(-1)
	if len(args) == 4 {
		index, args = intArg(args[3]), args[:3]
	}
	return c.needJSON(args[1], optionalPath(c, args, 2)).change(document.Array, func(n *document.Node) Reply {
		length := n.Len()
		if length == 0 {
			return Nil
		}
		i := min(arrayPlace(index, length), length-1)
		popped := n.At(i).Text()
		n.Cut(i, i+1)
		return Bulk(string(popped))
	})
}

// JSON.ARRTRIM key path start stop
func cmdJSONArrTrim(c *Call, args []string) Reply {
	start, stop := intArg(args[3]), intArg(args[4])
	return c.needJSON(args[1], c.pathArg(args[2])).change(document.Array, func(n *document.Node) Reply {
		length := n.Len()
		from, to := rankRange(start, int64(arrayPlace(stop, length)), length)
		n.Cut(to, length)
		n.Cut(0, from)
		return Int(to - from)
	})
}
