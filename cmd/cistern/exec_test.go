package main

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"cistern/internal/testenv"
)

func TestExecArguments(t *testing.T) {
	t.Setenv("CISTERN_TENANT", "acme")
	o := newOperator(t)
	o.prints("5\n", "exec", "RPUSH", "l", "--json", "-1", "--", "a,b", "\xff")
	o.prints("--json\n-1\n--\na,b\n\xff\n", "exec", "--", "LRANGE", "l", "0", "-1")
	o.prints(`{"result":["a,b",{"base64":"/w=="}]}`+"\n", "exec", "--json", "LRANGE", "l", "-2", "-1")
	o.prints(`{"result":null}`+"\n", "exec", "--json", "BLPOP", "empty", "0.01")
	o.fails(1, `{"error":"WRONGTYPE`, "exec", "--json", "GET", "l")
}

func TestExecRefusesToRunInAnotherPlaceThanALateFlagNames(t *testing.T) {
	t.Setenv("CISTERN_TENANT", "acme")
	o := newOperator(t)
	o.ok("exec", "SET", "k", "v")
	for _, late := range [][]string{{"-t", "other"}, {"--tenant", "other"}, {"--store=elsewhere"}, {"--tenant", "other", "--json"}} {
		o.fails(2, "goes before the command", append([]string{"exec", "DEL", "k"}, late...)...)
	}
	o.prints("v\n", "exec", "GET", "k")
	o.prints("1\n", "exec", "--", "DEL", "k", "-t", "other")
	o.prints("OK\n", "exec", "SET", "k", "--tenant")
}

func TestValuesStayText(t *testing.T) {
	o := newOperator(t)
	const value = "é\x1b]0;title\a\u009b\u202e\"\\"
	o.prints(`"é\x1b]0;title\a\xc2\x9b\xe2\x80\xae\"\\"`+"\n", "exec", "-t", "acme", "--no-raw", "ECHO", value)
	o.prints(`{"result":"é\u001b]0;title\u0007\u009b\u202e\"\\"}`+"\n", "exec", "-t", "acme", "--json", "ECHO", value)
	o.fails(1, `unknown command '\x1b[2J'`, "exec", "-t", "acme", "--no-raw", "\x1b[2J")
}

func TestExecLines(t *testing.T) {
	t.Setenv("CISTERN_TENANT", "acme")
	o := newOperator(t)
	o.typing("\ufeffSET k 'a b'\r\n\r\nget k").prints("OK\na b\n", "exec")
	o.typing("INCR k\nSET n 1\n").fails(1, "not an integer or out of range\nOK\n", "exec")
	o.typing("INCR n\nSET k \"open\nINCR n\n").fails(1, "line 2 has unbalanced quotes", "exec")
	o.typing("MULTI\nMULTI\nDISCARD\n").fails(1, "ERR MULTI calls can not be nested", "exec")
	o.typing("MULTI\nINCR n\n").fails(1, "MULTI had no EXEC", "exec")
	o.typing("MULTI\nINCR n\nNONSENSE\nEXEC\n").fails(1, "EXECABORT", "exec")
	o.typing("GET n\nquit\nGET n\n").prints("2\n", "exec")
	if out := o.typing(strings.Repeat("INCR many\n", 20000)).ok("exec"); !strings.HasSuffix(out, "\n19999\n20000\n") {
		t.Errorf("ended with %q", out[len(out)-20:])
	}
}

func TestExecPrintsAsRedisCLIDoes(t *testing.T) {
	const lines = `SET k "a\nb\xff\""
		GET k
		GET missing
		RPUSH l 1 2 3 4 5 6 7 8 9 10
		LRANGE l 0 -1
		LRANGE missing 0 -1
		XADD s 1-1 a b
		XRANGE s - +
		MULTI
		LRANGE l 0 -1
		MGET k missing
		EXEC
		WATCH l
		LPOP l
		MULTI
		LPOP l
		EXEC
		MULTI
		DEL l
		DISCARD
		LLEN l
`
	for _, mode := range []string{"--raw", "--no-raw"} {
		host, port, _ := net.SplitHostPort(testenv.Redis(t))
		theirs := exec.Command(testenv.Tool(t, "redis-cli"), "-h", host, "-p", port, mode)
		theirs.Stdin = strings.NewReader(lines)
		want, err := theirs.Output()
		if err != nil {
			t.Fatal(err)
		}
		newOperator(t).typing(lines).prints(string(want), "exec", "-t", "acme", mode)
	}
}
