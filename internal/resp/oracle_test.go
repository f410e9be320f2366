package resp_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"cistern/internal/resp"
	"cistern/internal/testenv"
)

// sessions are sent as they are, with ";" for a line's end.
var sessions = []string{
	"PING;PING a;PING a b;ECHO 'a b';;NOSUCH x y;GET;SELECT 0;QUIT;PING",
	"SET k v;PING;GET k;CLIENT GETNAME;INCR k;GET k",
	"EXEC;DISCARD;MULTI;MULTI;WATCH k;SET k 1;INCR k;LPUSH k x;PING;EXEC",
	"MULTI;EXEC;MULTI;SET k v;DISCARD;GET k;MULTI;NOSUCH;SET k v;EXEC;GET k",
	"MULTI;SET k v;EXEC x;GET k;EXEC",
	"MULTI;SET k v;CLIENT SETNAME me;CLIENT GETNAME;UNWATCH;GET k;CONFIG GET databases;WAIT 0 0;EXEC",
	"MULTI;BLPOP q 0;BRPOPLPUSH q r 0;BZPOPMIN z 0;XREAD BLOCK 0 STREAMS s $;EXEC",
	"WATCH k;SET k 1;MULTI;GET k;EXEC;MULTI;GET k;EXEC",
	"WATCH k;SET k 1;UNWATCH;MULTI;GET k;EXEC",
	"WATCH k;SET k 1;MULTI;DISCARD;MULTI;GET k;EXEC",
	"WATCH k;SET k 1;MULTI;UNWATCH;EXEC",
	"WATCH k;SET k 1;DEL k;MULTI;EXEC;WATCH k;DEL k;SET other 1;MULTI;EXEC",
	"SET k 1;WATCH k;FLUSHALL;MULTI;EXEC;SET k 1;WATCH k;WATCH k;EXPIRE k 100;MULTI;EXEC",
	"RPUSH q a;BLPOP q 0;BLPOP q 0.01;BLMOVE q r LEFT LEFT 0.01;BLPOP q -1;BLPOP q x;PING",
	"SUBSCRIBE a b a;PSUBSCRIBE p*;SSUBSCRIBE s t;PING;PING x;UNSUBSCRIBE b x;SUNSUBSCRIBE s t;UNSUBSCRIBE;UNSUBSCRIBE;PUNSUBSCRIBE;GET k",
	"UNSUBSCRIBE;PUNSUBSCRIBE a b;SUNSUBSCRIBE;SUBSCRIBE a;GET k;RESET;PUBLISH a x;PUBSUB NUMSUB a;PUBSUB NUMPAT;PUBSUB CHANNELS;PUBSUB NUMSUB",
	"CLIENT SETNAME me;MULTI;SET k v;RESET;GET k;EXEC;CLIENT GETNAME",
	"CLIENT SETNAME 'a b';CLIENT SETINFO lib-name x;CLIENT SETINFO x y;CLIENT SETINFO lib-ver 'a b';CLIENT NOSUCH;CLIENT;CLIENT NO-EVICT x;CLIENT NO-TOUCH on",
	"CLIENT KILL 1.2.3.4:5;CLIENT KILL ID 0;CLIENT KILL ID 999999;CLIENT KILL TYPE x;CLIENT KILL USER x;CLIENT KILL a b;CLIENT KILL SKIPME x;CLIENT KILL ID 1 TYPE",
	"CLIENT UNBLOCK 999999;CLIENT UNBLOCK x;CLIENT UNBLOCK 1 x;CLIENT LIST TYPE x;CLIENT LIST ID x;CLIENT LIST x;CLIENT LIST TYPE master",
	"CLIENT KILL MAXAGE x;CLIENT KILL MAXAGE 0;CLIENT KILL ID +999999;CLIENT KILL ID 99999999999999999999;CLIENT UNBLOCK +999999;CLIENT LIST ID 0999999;HELLO 03",
	"CONFIG SET notify-keyspace-events K notify-keyspace-events E;CONFIG GET notify-keyspace-events",
	"CLIENT REPLY OFF;INCR n;CLIENT REPLY ON;CLIENT REPLY SKIP;INCR n;INCR n;CLIENT REPLY x;CLIENT REPLY SKIP;CLIENT REPLY SKIP;INCR n;INCR n",
	"HELLO 4;HELLO x;HELLO 3 x;HELLO 3 SETNAME 'a b';AUTH a b c;WAIT 0 x;WAIT 0 -1;WAIT 0 0",
	"CONFIG GET databases nosuch DATA*;CONFIG GET maxmemory-policy;CONFIG SET nosuch 1;CONFIG RESETSTAT;INFO nosuch;INFO cluster",
	"COMMAND GETKEYS MSET a 1 b 2;COMMAND GETKEYS EVAL x 1 k;COMMAND GETKEYS EVAL x 0;COMMAND GETKEYS PING x;COMMAND GETKEYS NOSUCH x;COMMAND GETKEYS GET a b",
	"COMMAND INFO nosuch;COMMAND DOCS nosuch;COMMAND LIST FILTERBY PATTERN getd*;COMMAND LIST x",
	"PING;*1\r\n$x\r", "PING;*x\r", "PING;*1\r\nx\r", "PING;GET 'k", "POST / HTTP/1.1;SET k v",
}

// converse returns all that a server says, without its answer to the greeting.
func converse(t *testing.T, addr, greeting, session string) string {
	socket := must(net.Dial("tcp", addr))
	defer socket.Close()
	check(t, socket.SetDeadline(time.Now().Add(10*time.Second)))
	say := func(lines string) { must(io.WriteString(socket, strings.ReplaceAll(lines, ";", "\n"))) }
	say("CLIENT REPLY OFF;FLUSHALL;" + greeting + ";CLIENT REPLY ON;")
	must(io.ReadFull(socket, make([]byte, len("+OK\r\n"))))
	say(session + ";QUIT;")
	said, err := io.ReadAll(socket)
	if err != nil {
		t.Errorf("%s: %v", session, err)
	}
	return string(said)
}

func TestSessionsAreRedisByteForByte(t *testing.T) {
	redis := testenv.Redis(t, "--databases", "1")
	p := start(t, newStore(t), resp.Options{NoAuth: true})
	for _, greeting := range []string{"HELLO 2", "HELLO 3"} {
		for _, session := range sessions {
			if got, want := converse(t, p.addr, greeting, session), converse(t, redis, greeting, session); got != want {
				t.Errorf("%s;%s\n got %q\nwant %q", greeting, session, got, want)
			}
		}
	}
}
