package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"cistern/snapshot/store"
)

// Scheme starts the address of every S3 store.
const Scheme = "s3://"

// idleConnections covers a cold batch's parallel reads and a busy process's tenants.
const idleConnections = 512

// Parse splits s3://bucket/prefix. The prefix may be empty, and has no slash at either end.
func Parse(url string) (bucket, prefix string, err error) {
	rest, ok := strings.CutPrefix(url, Scheme)
	bucket, prefix, _ = strings.Cut(rest, "/")
	prefix = strings.Trim(prefix, "/")
	if !ok || bucket == "" || prefix == "." || (prefix != "" && !fs.ValidPath(prefix)) {
		return "", "", fmt.Errorf("%q is not of the form s3://bucket/prefix", url)
	}
	return bucket, prefix, nil
}

// New returns the store at url, such as s3://bucket/prefix, reached with cfg. It sends no request.
func New(cfg aws.Config, url string) (store.Store, error) {
	return open(url, func() *s3.Client { return s3.NewFromConfig(cfg, tune) })
}

// FromEnv is New for a Lambda function: it takes the region, credentials and
// endpoint from the SDK's variables alone, and leaves all other work to the first call.
func FromEnv(url string) (store.Store, error) {
	keys := aws.Credentials{
		AccessKeyID:     os.Getenv("AWS_ACCESS_KEY_ID"),
		SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken:    os.Getenv("AWS_SESSION_TOKEN"),
	}
	if !keys.HasKeys() {
		return nil, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set to reach S3")
	}
	options := s3.Options{
		Region:      cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return keys, nil }),
	}
	if endpoint := Endpoint(); endpoint != "" {
		options.BaseEndpoint = &endpoint
	} else if options.Region == "" {
		return nil, errors.New("AWS_REGION must be set to reach S3")
	}
	return open(url, func() *s3.Client { return s3.New(options, tune) })
}

// Endpoint returns the S3 endpoint that the environment names, or "" for AWS's own.
func Endpoint() string {
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
}

func open(url string, connect func() *s3.Client) (store.Store, error) {
	name, prefix, err := Parse(url)
	if err != nil {
		return nil, err
	}
	return store.Sub(&bucket{name: &name, client: sync.OnceValue(connect)}, prefix), nil
}

func tune(o *s3.Options) {
	o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
	o.ContinueHeaderThresholdBytes = -1
	// Heads and blocks carry checksums of their own.
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported
	if o.BaseEndpoint != nil {
		o.UsePathStyle = true
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.Region = cmp.Or(o.Region, "us-east-1")
	}
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
		})
	}
	o.HTTPSignerV4 = patternSigner{o.HTTPSignerV4, o.HTTPClient}
	o.APIOptions = append(o.APIOptions, detachSessions)
}

// sessionTimeout bounds the making of an S3 Express session, for which other requests may be waiting.
const sessionTimeout = 5 * time.Second

// detachSessions lets CreateSession outlive the call that set it off. The SDK renews a
// session in the background, but under that call's context, which ends with its answer.
func detachSessions(stack *middleware.Stack) error {
	if stack.ID() != "CreateSession" {
		return nil
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Detach", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sessionTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, in)
	}), middleware.Before)
}
