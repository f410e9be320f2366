package engine

import (
	"cmp"
	"slices"

	"cistern/engine/geohash"
)

func init() {
	const differs = "Places at exactly the same distance may come in another order, and a distance stored by `STOREDIST` may differ in its last digits."
	register("geo", []Command{
		{Name: "georadius", Arity: -6, Flags: Write | Grows, Keys: firstKey, FindKeys: geoStoreKey(6), Differs: differs, Run: cmdGeoRadius},
		{Name: "georadius_ro", Arity: -6, Keys: firstKey, Differs: differs, Run: cmdGeoRadius},
		{Name: "georadiusbymember", Arity: -5, Flags: Write | Grows, Keys: firstKey, FindKeys: geoStoreKey(5),
			Members: Span{2, 2, 1}, Differs: differs, Run: cmdGeoRadiusByMember},
		{Name: "georadiusbymember_ro", Arity: -5, Keys: firstKey, Members: Span{2, 2, 1}, Differs: differs, Run: cmdGeoRadiusByMember},
		{Name: "geosearch", Arity: -7, Keys: firstKey, Differs: differs, Run: cmdGeoSearch},
		{Name: "geosearchstore", Arity: -8, Flags: Write | Grows, Keys: twoKeys, Differs: differs, Run: cmdGeoSearchStore},
	})
}

// geoStoreKey is the FindKeys of a command whose options, from argument first on, may name a key to store at.
func geoStoreKey(first int) func([]string) []string {
	return func(args []string) (keys []string) {
		for i := first; i+1 < len(args); i++ {
			if is(args[i], "store") || is(args[i], "storedist") {
				i++
				keys = append(keys, args[i])
			}
		}
		return keys
	}
}

// geoQuery is a search of a sorted set of places.
type geoQuery struct {
	zset
	shape geohash.Shape
	// modern is GEOSEARCH's syntax, in which options give the centre and the shape.
	modern                        bool
	fromMember, fromPoint, circle bool

	withDist, withHash, withCoord bool
	order                         int   // 1 is nearest first, -1 farthest, 0 as found
	count                         int64 // 0 is no limit
	any                           bool

	store, storeDist bool
	destination      string
}

// place is a member that a search found.
type place struct {
	scored
	metres float64
}

// GEORADIUS key longitude latitude radius unit [option ...], and GEORADIUS_RO
func cmdGeoRadius(c *Call, args []string) Reply {
	q := geoQuery{zset: c.zset(args[1])}
	q.shape.Centre = pointArgs(args[2], args[3])
	q.setRadius(args[4], args[5])
	return c.searchPlaces(&q, args[0], args[6:])
}

// GEORADIUSBYMEMBER key member radius unit [option ...], and GEORADIUSBYMEMBER_RO
func cmdGeoRadiusByMember(c *Call, args []string) Reply {
	q := geoQuery{zset: c.zset(args[1])}
	if q.Exists() {
		q.centreOn(args[2])
		q.setRadius(args[3], args[4])
	}
	return c.searchPlaces(&q, args[0], args[5:])
}

// GEOSEARCH key FROMMEMBER member|FROMLONLAT longitude latitude BYRADIUS radius unit|BYBOX width height unit [option ...]
func cmdGeoSearch(c *Call, args []string) Reply {
	return c.searchPlaces(&geoQuery{zset: c.zset(args[1]), modern: true}, args[0], args[2:])
}

// GEOSEARCHSTORE destination source, then as GEOSEARCH, and [STOREDIST]
func cmdGeoSearchStore(c *Call, args []string) Reply {
	return c.searchPlaces(&geoQuery{zset: c.zset(args[2]), modern: true, store: true, destination: args[1]}, args[0], args[3:])
}

func (q *geoQuery) centreOn(member string) {
	var found bool
	q.shape.Centre, found = q.point(member)
	require(found || !q.Exists(), Error("ERR could not decode requested zset member"))
}

func (q *geoQuery) setRadius(radius, unit string) {
	q.shape.Radius = floatArgOr(radius, Error("ERR need numeric radius"))
	require(q.shape.Radius >= 0, Error("ERR radius cannot be negative"))
	q.shape.Unit, q.circle = unitArg(unit), true
}

func (q *geoQuery) setBox(width, height, unit string) {
	q.shape.Width = floatArgOr(width, Error("ERR need numeric width"))
	q.shape.Height = floatArgOr(height, Error("ERR need numeric height"))
	require(q.shape.Width >= 0 && q.shape.Height >= 0, Error("ERR height or width cannot be negative"))
	q.shape.Unit, q.shape.Box = unitArg(unit), true
}

// option reads one option from the start of args, and returns how many arguments follow its name.
func (q *geoQuery) option(args []string, mayStore bool) int {
	switch arg, more := args[0], len(args)-1; {
	case is(arg, "withdist"):
		q.withDist = true
	case is(arg, "withhash"):
		q.withHash = true
	case is(arg, "withcoord"):
		q.withCoord = true
	case is(arg, "any"):
		q.any = true
	case is(arg, "asc"):
		q.order = 1
	case is(arg, "desc"):
		q.order = -1
	case is(arg, "count") && more > 0:
		q.count = intArg(args[1])
		require(q.count > 0, Error("ERR COUNT must be > 0"))
		return 1
	case !q.modern:
		require(mayStore && more > 0 && (is(arg, "store") || is(arg, "storedist")), errSyntax)
		q.store, q.storeDist, q.destination = true, is(arg, "storedist"), args[1]
		return 1
	case is(arg, "storedist") && mayStore:
		q.storeDist = true
	case is(arg, "frommember") && more > 0 && !q.fromPoint:
		q.centreOn(args[1])
		q.fromMember = true
		return 1
	case is(arg, "fromlonlat") && more > 1 && !q.fromMember:
		q.shape.Centre, q.fromPoint = pointArgs(args[1], args[2]), true
		return 2
	case is(arg, "byradius") && more > 1 && !q.shape.Box:
		q.setRadius(args[1], args[2])
		return 2
	case is(arg, "bybox") && more > 2 && !q.circle:
		q.setBox(args[1], args[2], args[3])
		return 3
	default:
		fail(errSyntax)
	}
	return 0
}

// check tests the options of the named command against each other.
func (q *geoQuery) check(name string) {
	switch {
	case q.store && q.detailed():
		what := "STORE option in GEORADIUS"
		if q.modern {
			what = "GEOSEARCHSTORE"
		}
		fail(Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", what))
	case q.modern && !q.fromMember && !q.fromPoint:
		fail(Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", name))
	case q.modern && !q.circle && !q.shape.Box:
		fail(Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", name))
	case q.any && q.count == 0:
		fail(Error("ERR the ANY argument requires COUNT argument"))
	}
}

func (q *geoQuery) detailed() bool { return q.withDist || q.withHash || q.withCoord }

// searchPlaces completes a query from its options and answers it.
func (c *Call) searchPlaces(q *geoQuery, name string, options []string) Reply {
	for len(options) > 0 {
		options = options[1+q.option(options, c.cmd.Flags&Write != 0):]
	}
	q.check(name)
	found := c.placesWithin(q)
	if q.count > 0 && q.order == 0 && !q.any {
		q.order = 1
	}
	if q.order != 0 {
		slices.SortStableFunc(found, func(a, b place) int { return q.order * cmp.Compare(a.metres, b.metres) })
	}
	found = found[:upTo(0, len(found), q.count)]
	if q.store {
		return c.storePlaces(q, found)
	}
	l := c.list(len(found))
	for _, p := range found {
		l.add(q.describe(p))
	}
	return l.array()
}

// placesWithin reads the ranges of scores that cover the shape, whose ends load together.
func (c *Call) placesWithin(q *geoQuery) (found []place) {
	if !q.Exists() {
		return nil
	}
	ends := make([]uint64, 0, 18)
	for _, r := range q.shape.Ranges() {
		ends = append(ends, scoreOrder(float64(r.Min)), scoreOrder(float64(r.Max)))
	}
	c.fetchKeys(q.byScore(), len(ends), func(i int) string { return orderKey(ends[i], "") })
	for ; len(ends) > 0; ends = ends[2:] {
		for it := range q.byScore().Ascend(q.below(ends[0]), q.below(ends[1])) {
			c.db.Visits += 8 // for the trigonometry
			m := scoredOfKey(it.Key)
			if metres, within := q.shape.Contains(pointAt(m.score)); within {
				if found = append(found, place{m, metres}); q.any && int64(len(found)) == q.count {
					return found
				}
			}
		}
	}
	return found
}

func (q *geoQuery) describe(p place) Reply {
	if !q.detailed() {
		return Bulk(p.member)
	}
	details := append(make([]Reply, 0, 4), Bulk(p.member))
	if q.withDist {
		details = append(details, distanceReply(p.metres/q.shape.Unit))
	}
	if q.withHash {
		details = append(details, Int(int64(p.score)))
	}
	if q.withCoord {
		details = append(details, pointReply(pointAt(p.score)))
	}
	return Array(details...)
}

func (c *Call) storePlaces(q *geoQuery, found []place) Reply {
	members := make([]scored, len(found))
	for i, p := range found {
		if members[i] = p.scored; q.storeDist {
			members[i].score = p.metres / q.shape.Unit
		}
	}
	if q.modern {
		return c.storeScored(q.destination, members, "geosearchstore")
	}
	return c.storeScored(q.destination, members, "georadiusstore")
}
