package engine

import (
	"strings"

	"cistern/snapshot/record"
)

// Pub/sub lives in three hidden keys, whose tag keeps them in one block: the
// registry of who subscribes to what (pubsub_registry.go), and a short log of
// messages with the number of its last (pubsub_log.go). Publishing appends to
// the log; each subscribing process reads the log for itself.
const (
	registryKey = "{pubsub}subscribers"
	logKey      = "{pubsub}messages"
	lastKey     = "{pubsub}last"
)

var pubsubKeys = []string{registryKey, logKey, lastKey}

// Limits on pub/sub.
const (
	MaxMessage = 16 << 20
	// MaxChannel leaves room for a keyspace notification about the longest key.
	MaxChannel = MaxKey + 64
	// MaxChannelPattern is short because every PUBLISH matches every pattern.
	MaxChannelPattern = 1 << 10
)

// TopicKind tells channels, patterns and shard channels apart. The numbers are stored.
type TopicKind uint8

// The kinds of topic.
const (
	Channel TopicKind = iota
	Pattern
	ShardChannel
)

// Topic is something to subscribe to.
type Topic struct {
	Kind TopicKind
	Name string
}

func init() {
	const retained = "With a subscriber it is a write, so a read-only token is refused it. The count covers every process."
	register("pubsub", []Command{
		{Name: "publish", Arity: 3, Flags: Write, Hidden: pubsubKeys, Run: cmdPublish(Channel), Differs: retained},
		{Name: "spublish", Arity: 3, Flags: Write, Hidden: pubsubKeys, Run: cmdPublish(ShardChannel), Differs: retained},
		{Name: "pubsub", Arity: -2},
		{Name: "pubsub|channels", Arity: -2, Run: cmdPubSubChannels(Channel)},
		{Name: "pubsub|shardchannels", Arity: -2, Run: cmdPubSubChannels(ShardChannel)},
		{Name: "pubsub|numsub", Arity: -2, Run: cmdPubSubNumSub(Channel)},
		{Name: "pubsub|shardnumsub", Arity: -2, Run: cmdPubSubNumSub(ShardChannel)},
		{Name: "pubsub|numpat", Arity: 2, Run: cmdPubSubNumPat},
		{Name: "pubsub|help", Arity: 2, Run: cmdListSubcommands},
		{Name: "subscribe", Arity: -2, Flags: frontOnly},
		{Name: "psubscribe", Arity: -2, Flags: frontOnly},
		{Name: "ssubscribe", Arity: -2, Flags: frontOnly},
		{Name: "unsubscribe", Arity: -1, Flags: frontOnly},
		{Name: "punsubscribe", Arity: -1, Flags: frontOnly},
		{Name: "sunsubscribe", Arity: -1, Flags: frontOnly},
	})
}

// PUBLISH channel message, and SPUBLISH
func cmdPublish(kind TopicKind) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		if len(args[2]) > MaxMessage {
			return Errorf("ERR message is longer than the limit of %d bytes", MaxMessage)
		}
		if len(args[1]) > MaxChannel {
			return Errorf("ERR channel is longer than the limit of %d bytes", MaxChannel)
		}
		return Int(c.publishTo(Topic{kind, args[1]}, args[2]))
	}
}

// publish sends a message on a channel.
func (c *Call) publish(channel, payload string) { c.publishTo(Topic{Channel, channel}, payload) }

// publishTo returns the number of subscriptions that get the message. It changes
// nothing unless there is one, or was one so lately that it may yet resume.
func (c *Call) publishTo(topic Topic, payload string) (receivers int) {
	r := c.registry()
	if !r.Exists() {
		return 0
	}
	receivers, wanted := r.count(topic)
	if topic.Kind == Channel {
		for pattern, n := range r.interests(kindPrefix(Pattern)) {
			if c.patternMatches(pattern, topic.Name) {
				receivers, wanted = receivers+n, true
			}
		}
	}
	if wanted {
		c.appendMessage(Message{Topic: topic, Payload: payload})
	}
	return receivers
}

// patternMatches compiles the pattern only if its literal start fits.
func (c *Call) patternMatches(pattern, channel string) bool {
	i := strings.IndexAny(pattern, `*?[\`)
	if i < 0 {
		return pattern == channel
	}
	return strings.HasPrefix(channel, pattern[:i]) && (pattern[i:] == "*" || c.globArg(pattern)(channel))
}

// PUBSUB CHANNELS [pattern], and SHARDCHANNELS
func cmdPubSubChannels(kind TopicKind) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		if len(args) > 3 {
			return errSubcommandSyntax(args)
		}
		pattern := "*"
		if len(args) == 3 {
			pattern = args[2]
		}
		matches, names := c.globArg(pattern), c.list(0)
		for _, name := range c.registry().active(kind) {
			if matches(name) {
				names.bulk(name)
			}
		}
		return names.array()
	}
}

// PUBSUB NUMSUB [channel ...], and SHARDNUMSUB
func cmdPubSubNumSub(kind TopicKind) func(*Call, []string) Reply {
	return func(c *Call, args []string) Reply {
		r, counts := c.registry(), c.list(2*(len(args)-2))
		for _, name := range args[2:] {
			n, _ := r.count(Topic{kind, name})
			counts.bulk(name)
			counts.add(Int(n))
		}
		return counts.array()
	}
}

// PUBSUB NUMPAT
func cmdPubSubNumPat(c *Call, _ []string) Reply { return Int(len(c.registry().active(Pattern))) }

// hidden returns one of pub/sub's keys. Their expiry only tells the sweeper when
// they are of no more use; the times inside them decide what is current.
func (c *Call) hidden(key string) *record.Entry { return c.db.Lookup(record.System, key) }

// keepUntil creates a hidden key if need be, and has it last until a time or a little longer.
func keepUntil(e *record.Entry, typ record.Type, until int64) {
	if !e.Exists() {
		e.Put(typ, "", until+retention/4)
	} else if e.Expiry() < until {
		e.SetExpiry(until + retention/4)
	}
}
