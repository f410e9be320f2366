package s3store

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"cistern/internal/pause"
	"cistern/internal/testenv"
	"cistern/snapshot/store"
)

const (
	directoryBucket = "fleet--use1-az4--x-s3"
	sessionLife     = 5 * time.Minute
)

// zone answers in place of AWS, without a socket. It has one object, and sessions that expire.
type zone struct {
	mu       sync.Mutex
	status   int // of the next answer, unless 0
	sessions int // asked for
	expiry   map[string]time.Time
	gets     []*http.Request
}

func (z *zone) Do(r *http.Request) (*http.Response, error) {
	status, body := z.answer(r)
	header := http.Header{"Etag": {`"new"`}, "Date": {time.Now().UTC().Format(http.TimeFormat)}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, r.Context().Err()
}

func (z *zone) answer(r *http.Request) (status int, body string) {
	if r.URL.Query().Has("session") {
		pause.For(r.Context(), 20*time.Millisecond)
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if r.URL.Query().Has("session") {
		z.sessions++
		token := fmt.Sprint("session", z.sessions)
		z.expiry[token] = time.Now().Add(sessionLife).Truncate(time.Second)
		return http.StatusOK, "<CreateSessionResult><Credentials><SessionToken>" + token + "</SessionToken><SecretAccessKey>s</SecretAccessKey>" +
			"<AccessKeyId>a</AccessKeyId><Expiration>" + z.expiry[token].UTC().Format(time.RFC3339) + "</Expiration></Credentials></CreateSessionResult>"
	}
	z.gets = append(z.gets, r)
	if token := r.Header.Get("X-Amz-S3session-Token"); token != "" && !time.Now().Before(z.expiry[token]) {
		return http.StatusBadRequest, "<Error><Code>ExpiredToken</Code></Error>"
	}
	switch status, z.status = z.status, 0; status {
	case 0:
		return http.StatusNotModified, ""
	case http.StatusOK:
		return status, "content"
	}
	return status, "<Error><Code>NoSuchKey</Code></Error>"
}

func inZone(t *testing.T, url string) (store.Store, *zone) {
	z := &zone{expiry: map[string]time.Time{}}
	s, err := New(aws.Config{
		Region: testenv.Region, HTTPClient: z,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: testenv.AccessKey, SecretAccessKey: testenv.SecretKey, SessionToken: "role"}, nil
		}),
	}, url)
	if err != nil {
		t.Fatal(err)
	}
	return s, z
}

// recheck loads a register that has not changed, under a context that ends with the call, as a client's does.
func recheck(t *testing.T, s store.Store, name, etag string) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if v, err := s.Load(ctx, name, etag); err != nil || !v.Unchanged || v.ETag != etag || !v.Date.Equal(time.Now().Truncate(time.Second)) {
		t.Fatalf("got %+v, %v", v, err)
	}
}

func builtBySDK(r *http.Request) bool { return r.Header.Get("Amz-Sdk-Invocation-Id") != "" }

func TestPatternSendsWhatTheSDKWould(t *testing.T) {
	// The signature covers the SDK's random id for a call, so the SDK's request is signed again without that.
	for _, bucket := range []string{"standard", directoryBucket} {
		synctest.Test(t, func(t *testing.T) {
			s, z := inZone(t, "s3://"+bucket+"/a b+ü")
			other, otherZone := inZone(t, "s3://"+bucket+"/a b+ü")
			recheck(t, s, "head", `"1"`)
			time.Sleep(30 * time.Second)
			recheck(t, other, "head", `"2"`)
			recheck(t, s, "head", `"2"`)
			got, want := z.gets[1], otherZone.gets[0]
			if builtBySDK(got) {
				t.Fatal("the pattern was not used")
			}
			want.Header.Del("Amz-Sdk-Invocation-Id")
			service, keys := "s3", aws.Credentials{AccessKeyID: testenv.AccessKey, SecretAccessKey: testenv.SecretKey}
			if bucket == directoryBucket {
				service, keys = "s3express", aws.Credentials{AccessKeyID: "a", SecretAccessKey: "s"}
			}
			at, _ := time.Parse("20060102T150405Z", want.Header.Get("X-Amz-Date"))
			signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
			if err := signer.SignHTTP(t.Context(), keys, want, want.Header.Get("X-Amz-Content-Sha256"), service, testenv.Region, at); err != nil {
				t.Fatal(err)
			}
			if got, want := onTheWire(t, got), onTheWire(t, want); got != want {
				t.Errorf("sent\n%s\nwhere the SDK sends\n%s", got, want)
			}
		})
	}
}

func onTheWire(t *testing.T, r *http.Request) string {
	var text strings.Builder
	if err := r.Write(&text); err != nil {
		t.Fatal(err)
	}
	return r.URL.Scheme + " " + text.String()
}

func TestPatternLeavesOtherAnswersAndNamesToTheSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for status, want := range map[int]string{200: "ok", 403: "denied", 404: "missing", 503: "unknown"} {
			s, z := inZone(t, "s3://standard")
			recheck(t, s, "other", `"1"`)
			recheck(t, s, "head", `"1"`)
			z.status = status
			v, err := s.Load(t.Context(), "head", `"1"`)
			if class(err) != want || v.Unchanged || v.Date.IsZero() || err == nil && (v.ETag != `"new"` || string(v.Body) != "content") {
				t.Errorf("%d: got %+v, %v", status, v, err)
			}
			recheck(t, s, "head", `"1"`)
			var sent []string
			for _, r := range z.gets {
				sent = append(sent, fmt.Sprint(r.URL.Path, " ", builtBySDK(r)))
			}
			if got := strings.Join(sent, ", "); got != "/other true, /head true, /head false, /head true" {
				t.Errorf("%d: sent %s", status, got)
			}
		}
	})
}

func TestSessionsAreRenewedOnceAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, z := inZone(t, "s3://"+directoryBucket)
		recheck(t, s, "head", `"1"`)
		for range 10 * 60 {
			time.Sleep(time.Second)
			began := time.Now()
			if recheck(t, s, "head", `"1"`); time.Since(began) > 0 {
				t.Fatal("a read waited for a session")
			}
		}
		if z.sessions != 3 {
			t.Errorf("ten minutes took %d sessions", z.sessions)
		}
		time.Sleep(sessionLife) // frozen
		recheck(t, s, "head", `"1"`)
	})
}
