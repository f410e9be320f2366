package s3store

import (
	"context"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// The commonest request asks again whether one register has changed, and building
// it costs the SDK several times what signing and sending it do. So once the SDK
// has had a 304, its request is the pattern for the next ones: the same address,
// headers, credentials and signer, with a new ETag and a new signature. Any answer
// but 304 is handed to the SDK to read, and ends the pattern.

// renewal is the longest that a pattern is used, and how long before its credentials
// expire it is given up. That is when the SDK starts to renew an S3 Express session.
const renewal = time.Minute

// pattern is a conditional GET as the SDK built it. It is filled in once.
type pattern struct {
	name    string
	until   time.Time // by the wall clock, which does not stop while a process is frozen
	request *http.Request
	sign    func(*http.Request) error
	client  s3.HTTPClient
}

func (p *pattern) fits(name string) bool {
	return p != nil && p.name == name && time.Now().Before(p.until)
}

func (p *pattern) send(ctx context.Context, etag string) (*http.Response, error) {
	r := p.request.Clone(ctx)
	r.Header.Set("If-None-Match", etag)
	if err := p.sign(r); err != nil {
		return nil, err
	}
	return p.client.Do(r)
}

type patternKey struct{}

// learning returns a context under which the SDK's conditional GET fills p in.
func (p *pattern) learning(ctx context.Context) context.Context {
	return context.WithValue(ctx, patternKey{}, p)
}

// patternSigner is the SDK's signer, which is shown all that a pattern needs.
type patternSigner struct {
	signer s3.HTTPSignerV4
	client s3.HTTPClient
}

func (s patternSigner) SignHTTP(ctx context.Context, keys aws.Credentials, r *http.Request,
	hash, service, region string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	// The request for a session has the same context, and no condition.
	if p, ok := ctx.Value(patternKey{}).(*pattern); ok && r.Header.Get("If-None-Match") != "" {
		p.client, p.request = s.client, r.Clone(context.Background())
		p.request.ContentLength = 0 // the SDK has it as unknown until it sends
		for _, ofOneCall := range []string{"Amz-Sdk-Invocation-Id", "X-Amzn-Trace-Id"} {
			p.request.Header.Del(ofOneCall)
		}
		now := time.Now().Round(0)
		life := renewal
		if keys.CanExpire {
			life = min(life, keys.Expires.Sub(now)-renewal)
		}
		p.until = now.Add(life)
		skew := at.Sub(now) // the SDK's correction for a wrong clock
		p.sign = func(r *http.Request) error {
			return s.signer.SignHTTP(r.Context(), keys, r, hash, service, region, time.Now().Add(skew), options...)
		}
	}
	return s.signer.SignHTTP(ctx, keys, r, hash, service, region, at, options...)
}

// answered is an HTTP client whose one answer has already come.
type answered struct{ response *http.Response }

func (a answered) Do(*http.Request) (*http.Response, error) { return a.response, nil }

func (a answered) option(o *s3.Options) { o.HTTPClient = a }
