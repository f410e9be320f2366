package s3store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"cistern/internal/testenv"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

func connect(t testing.TB, endpoint, url string) store.Store {
	t.Helper()
	testenv.SetAWSEnv(t, endpoint)
	s, err := FromEnv(url)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func handled(t *testing.T, h http.HandlerFunc) store.Store {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return connect(t, server.URL, "s3://bucket/prefix")
}

func served(t testing.TB) (store.Store, *storetest.Server) {
	server := storetest.NewServer(store.NewMemory())
	t.Cleanup(server.Close)
	return connect(t, server.Endpoint, server.URL()), server
}

func class(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, store.ErrNotFound):
		return "missing"
	case errors.Is(err, store.ErrConflict):
		return "conflict"
	case errors.Is(err, store.ErrDenied):
		return "denied"
	}
	return "unknown"
}

var update = store.Update{Parts: [][]byte{[]byte("content")}}

func TestAnswersAreClassifiedAndNeverRetried(t *testing.T) {
	for _, c := range []struct {
		status           int
		code, load, swap string
	}{
		{200, "", "unknown", "unknown"}, // no ETag
		{301, "PermanentRedirect", "denied", "denied"},
		{400, "ExpiredToken", "denied", "denied"},
		{400, "RequestTimeout", "unknown", "unknown"},
		{403, "AccessDenied", "denied", "denied"},
		{403, "SignatureDoesNotMatch", "denied", "denied"},
		{404, "NoSuchKey", "missing", "conflict"},
		{404, "NoSuchBucket", "denied", "denied"},
		{404, "", "denied", "denied"},
		{409, "ConditionalRequestConflict", "unknown", "unknown"},
		{412, "PreconditionFailed", "unknown", "conflict"},
		{500, "InternalError", "unknown", "unknown"},
		{501, "NotImplemented", "denied", "denied"},
		{503, "SlowDown", "unknown", "unknown"},
	} {
		var requests atomic.Int32
		s := handled(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/bucket/prefix/head" {
				requests.Add(1)
			}
			w.WriteHeader(c.status)
			if c.code != "" {
				fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", c.code)
			}
		})
		_, loadErr := s.Load(t.Context(), "head", `"v"`)
		_, swapErr := s.Swap(t.Context(), "head", `"v"`, update)
		if class(loadErr) != c.load || class(swapErr) != c.swap || requests.Load() != 2 {
			t.Errorf("%d %s: %d requests; Load: %v; Swap: %v", c.status, c.code, requests.Load(), loadErr, swapErr)
		}
	}
}

func TestFaults(t *testing.T) {
	for fault, want := range map[storetest.Fault]struct {
		class string
		lands bool
	}{
		storetest.Forbidden: {"denied", false}, storetest.Contended: {"unknown", false}, storetest.SlowDown: {"unknown", false},
		storetest.Hang: {"unknown", false}, storetest.LostReply: {"unknown", true}, storetest.Late: {"unknown", true},
	} {
		memory := store.NewMemory()
		server := storetest.NewServer(memory)
		s := connect(t, server.Endpoint, server.URL())
		_, _ = s.Load(t.Context(), "head", "") // net/http is readier to repeat on a used connection
		server.Inject(func(storetest.Call) storetest.Fault { return fault })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := s.Swap(ctx, "head", "", update)
		cancel()
		server.Close()
		_, missing := memory.Load(t.Context(), "head", "")
		counts := server.Counts()
		if class(err) != want.class || (missing == nil) != want.lands || counts != (storetest.Counts{Gets: 1, Puts: 1, BytesWritten: 7}) {
			t.Errorf("fault %d: %v; stored: %v; %+v", fault, err, missing == nil, counts)
		}
	}
}

func TestRefusalIsAbsenceOnlyWhenAListingProvesIt(t *testing.T) {
	s, server := served(t)
	for _, name := range []string{"there/head", "gone/header"} {
		if err := s.Put(t.Context(), name, []byte("x")); err != nil {
			t.Fatal(err)
		}
	}
	for _, mayList := range []bool{true, false} {
		server.Inject(func(c storetest.Call) storetest.Fault {
			if c.Op == storetest.List && mayList {
				return storetest.None
			}
			return storetest.Forbidden
		})
		for _, name := range []string{"there/head", "gone/head", "never/head"} {
			want := "denied"
			if mayList && name != "there/head" {
				want = "missing"
			}
			if _, err := s.Load(t.Context(), name, ""); class(err) != want {
				t.Errorf("%s, may list %v: %v", name, mayList, err)
			}
		}
	}
}

func TestRefusalIsNotFinalWhileTheListingFails(t *testing.T) {
	s, server := served(t)
	server.Inject(func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.List {
			return storetest.SlowDown
		}
		return storetest.Forbidden
	})
	if _, err := s.Load(t.Context(), "head", ""); class(err) != "unknown" {
		t.Errorf("got %v", err)
	}
}

func TestShortBodyIsAnError(t *testing.T) {
	s := handled(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"v"`)
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "short")
	})
	if _, err := s.Load(t.Context(), "head", ""); class(err) != "unknown" {
		t.Errorf("got %v", err)
	}
}

func TestRefusedKeyFailsADelete(t *testing.T) {
	s := handled(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<DeleteResult><Error><Key>prefix/b</Key><Code>AccessDenied</Code></Error></DeleteResult>")
	})
	if err := s.Delete(t.Context(), "a", "b"); class(err) != "denied" || !strings.Contains(err.Error(), "prefix/b") {
		t.Errorf("got %v", err)
	}
}

func TestLargePutIsPlain(t *testing.T) {
	s := handled(t, func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		if n != 3<<20 || r.Header.Get("Expect") != "" || r.Header.Get("X-Amz-Checksum-Crc32") != "" {
			t.Errorf("%d bytes with %v", n, r.Header)
		}
	})
	if err := s.Put(t.Context(), "big", make([]byte, 3<<20)); err != nil {
		t.Fatal(err)
	}
}

// scripted answers in place of AWS, without a socket.
type scripted func(*http.Request) string

func (s scripted) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {`"v"`}}, Body: io.NopCloser(strings.NewReader(s(r)))}, nil
}

func TestExpressUsesOneSessionAtItsZone(t *testing.T) {
	for _, name := range []string{"fleet--use1-az4--x-s3", "acme--use1-az4--xa-s3"} {
		var seen []string
		s, err := New(aws.Config{
			Region: testenv.Region,
			Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
				return aws.Credentials{AccessKeyID: testenv.AccessKey, SecretAccessKey: testenv.SecretKey}, nil
			}),
			HTTPClient: scripted(func(r *http.Request) string {
				if r.URL.Host != name+".s3express-use1-az4.us-east-1.amazonaws.com" {
					t.Errorf("addressed %s", r.URL.Host)
				}
				seen = append(seen, r.Method+" "+r.URL.Path+" "+r.Header.Get("X-Amz-S3session-Token"))
				return "<CreateSessionResult><Credentials><SessionToken>session</SessionToken><SecretAccessKey>s</SecretAccessKey>" +
					"<AccessKeyId>a</AccessKeyId><Expiration>" + time.Now().Add(time.Hour).UTC().Format(time.RFC3339) +
					"</Expiration></Credentials></CreateSessionResult>"
			}),
		}, "s3://"+name)
		if err != nil {
			t.Fatal(err)
		}
		_, swapErr := s.Swap(t.Context(), "head", "", update)
		_, loadErr := s.Load(t.Context(), "head", "")
		if got := strings.Join(seen, "|"); got != "GET / |PUT /head session|GET /head session" || swapErr != nil || loadErr != nil {
			t.Errorf("%s: sent %s: %v, %v", name, got, swapErr, loadErr)
		}
	}
}

func BenchmarkUnchangedLoad(b *testing.B) {
	s, _ := served(b)
	v, err := s.Swap(b.Context(), "head", "", update)
	for err == nil && b.Loop() {
		_, err = s.Load(b.Context(), "head", v.ETag)
	}
	if err != nil {
		b.Fatal(err)
	}
}
