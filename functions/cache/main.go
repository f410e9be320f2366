// Command cache is the Lambda function of one tenant.
//
// It reads CISTERN_STORE, CISTERN_TENANT, CISTERN_CODEC (for a tenant that it
// creates), CISTERN_INVOKE_MODE (BUFFERED, if its function URL does not stream)
// and CISTERN_METRICS (true, to log metrics for CloudWatch).
// It sends no request and builds no S3 client before its first event.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"cistern/internal/fleet"
	"cistern/internal/function"
	"cistern/internal/tenant"
	"cistern/internal/usage"
	"cistern/internal/usage/cost"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/s3store"
)

const (
	// shutdownTime fits in the 500 ms that Lambda gives after SIGTERM.
	shutdownTime  = 450 * time.Millisecond
	leastMemoryMB = 128
	// scratchToken opens the scratch store, which holds nothing that outlives its container. The sample events carry it.
	scratchToken = "TOKEN"
)

func main() {
	log.SetFlags(0)
	options, err := configure()
	if err != nil {
		// Failing each invocation shows the cause to the caller, where an exit would show only a status.
		lambda.Start(func() error { return err })
		return
	}
	lambda.StartWithOptions(function.New(options).Handle, lambda.WithEnableSIGTERM(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTime)
		defer cancel()
		options.Fleet.Close(ctx)
		os.Exit(0)
	}))
}

func configure() (o function.Options, err error) {
	local := os.Getenv("AWS_SAM_LOCAL") != ""
	o.Tenant = os.Getenv("CISTERN_TENANT")
	if local {
		o.Tenant = cmp.Or(o.Tenant, "default")
	}
	if err := tenant.ValidName(o.Tenant); err != nil {
		return o, fmt.Errorf("CISTERN_TENANT: %w", err)
	}
	if name := os.Getenv("CISTERN_CODEC"); name != "" {
		if o.Settings.Codec, err = snapshot.ParseCodec(name); err != nil {
			return o, fmt.Errorf("CISTERN_CODEC: %w", err)
		}
	}
	// An event does not tell its URL's invoke mode, and the template's streams. sam local cannot show a stream.
	mode := os.Getenv("CISTERN_INVOKE_MODE")
	if mode != "" && mode != "RESPONSE_STREAM" && mode != "BUFFERED" {
		return o, fmt.Errorf("CISTERN_INVOKE_MODE must be RESPONSE_STREAM or BUFFERED, not %q", mode)
	}
	o.Streaming = mode != "BUFFERED" && !local
	var root store.Store
	if local && s3store.Endpoint() == "" {
		root, err = scratchStore(o)
	} else {
		root, err = bucket(os.Getenv("CISTERN_STORE"))
	}
	if err != nil {
		return o, err
	}
	metering := usage.Options{Express: cost.IsExpress(os.Getenv("CISTERN_STORE"))}
	if os.Getenv("CISTERN_METRICS") == "true" {
		metering.CloudWatch = os.Stdout
	}
	megabytes, _ := strconv.Atoi(os.Getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"))
	o.MemoryMB = max(megabytes, leastMemoryMB)
	shareProcessor(o.MemoryMB)
	o.Fleet = fleet.New(root, fleet.Options{Budget: snapshot.NewBudget(shareMemory(o.MemoryMB)), Usage: metering})
	return o, nil
}

func bucket(url string) (store.Store, error) {
	if !strings.HasPrefix(url, s3store.Scheme) {
		return nil, errors.New("CISTERN_STORE must be s3://bucket/prefix: any other store would be lost with the function's environment")
	}
	return s3store.FromEnv(url)
}

// scratchStore stands in for the bucket under sam local, which hands the function the user's real credentials.
func scratchStore(o function.Options) (store.Store, error) {
	log.Printf("AWS_SAM_LOCAL is set and AWS_ENDPOINT_URL_S3 is not, so this is a scratch store in memory, "+
		"lost with the container. HTTP events take the token %q.", scratchToken)
	root := store.NewMemory()
	t, err := tenant.Open(root, o.Tenant, tenant.Options{})
	if err != nil {
		return nil, err
	}
	defer t.Close()
	if err := t.Create(context.Background(), o.Settings); err != nil {
		return nil, err
	}
	_, err = t.AddToken(context.Background(), scratchToken, false)
	return root, err
}

// shareMemory fits the Go runtime to the function's memory, which is paid for
// whether used or not, and returns the part of it that hydrated data may take.
func shareMemory(megabytes int) int64 {
	const overhead = 32 // MB of the program's own pages
	limit := int64(megabytes*9/10-overhead) << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	return limit / 2
}

// shareProcessor runs Go on one thread where Lambda gives at most one processor's
// time, though it shows two. A second thread would spend that time on being woken.
func shareProcessor(megabytes int) {
	const oneProcessorMB = 1769
	if megabytes <= oneProcessorMB && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
