// Package s3store keeps a store in an S3 bucket, an S3 Express directory bucket
// or an access point, or in any server that speaks their protocol.
//
// A register is an ordinary object written with If-Match or If-None-Match. The
// SDK's retries are off, because a repeated conditional write can be refused on
// account of its own first attempt. Answers are classified by status, and only
// the server's word that a key is missing becomes store.ErrNotFound.
package s3store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"cistern/snapshot/store"
)

// deleteBatch is the most keys that S3 takes in one request.
const deleteBatch = 1000

type bucket struct {
	name    *string
	client  func() *s3.Client
	pattern atomic.Pointer[pattern]
}

func (b *bucket) Local() bool { return false }

func (b *bucket) Get(ctx context.Context, name string, r store.Range) ([]byte, error) {
	in := &s3.GetObjectInput{Bucket: b.name, Key: &name}
	if r != (store.Range{}) {
		span := "bytes=" + strconv.FormatInt(r.Offset, 10) + "-"
		if r.Length > 0 {
			span += strconv.FormatInt(r.Offset+r.Length-1, 10)
		}
		in.Range = &span
	}
	out, body, err := b.read(ctx, in)
	if err != nil {
		if answerOf(err).status == http.StatusRequestedRangeNotSatisfiable {
			return nil, nil
		}
		return nil, b.failed("reading", name, err)
	}
	if out.ContentRange == nil { // a server may ignore a range
		start, end := r.Within(int64(len(body)))
		body = body[start:end]
	}
	return body, nil
}

func (b *bucket) Load(ctx context.Context, name, etag string) (store.Version, error) {
	if etag == "" {
		return b.load(ctx, name, etag)
	}
	p := b.pattern.Load()
	if !p.fits(name) {
		p = &pattern{name: name}
		v, err := b.load(p.learning(ctx), name, etag)
		if v.Unchanged {
			b.pattern.Store(p)
		}
		return v, err
	}
	response, err := p.send(ctx, etag)
	if err != nil {
		return store.Version{}, b.failed("reading", name, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotModified {
		return store.Version{ETag: etag, Unchanged: true, Date: dateOf(response)}, nil
	}
	b.pattern.CompareAndSwap(p, nil)
	return b.load(ctx, name, etag, answered{response}.option)
}

// load is Load through the SDK.
func (b *bucket) load(ctx context.Context, name, etag string, first ...func(*s3.Options)) (store.Version, error) {
	in := &s3.GetObjectInput{Bucket: b.name, Key: &name}
	if etag != "" {
		in.IfNoneMatch = &etag
	}
	out, body, err := b.read(ctx, in, first...)
	if err != nil {
		a := answerOf(err)
		if a.status == http.StatusNotModified && etag != "" {
			return store.Version{ETag: etag, Unchanged: true, Date: a.date}, nil
		}
		return store.Version{Date: a.date}, b.failed("reading", name, err)
	}
	if aws.ToString(out.ETag) == "" {
		return store.Version{}, b.failed("reading", name, errNoETag)
	}
	date, _ := awsmiddleware.GetServerTime(out.ResultMetadata)
	return store.Version{ETag: *out.ETag, Body: body, Date: date}, nil
}

// read sends a GET, with the options first, and takes in its body.
//
// S3 reports a missing key as a refusal unless the caller may list the bucket,
// and AWS does not promise that leave to list one prefix is enough. So a
// refusal is put to a listing, which can prove the key missing. If it shows the
// key instead, that may have been written meanwhile, and the GET is sent again.
func (b *bucket) read(ctx context.Context, in *s3.GetObjectInput, first ...func(*s3.Options)) (*s3.GetObjectOutput, []byte, error) {
	out, err := b.client().GetObject(ctx, in, first...)
	if err != nil && answerOf(err).code == "AccessDenied" {
		listed, listErr := b.client().ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: b.name, Prefix: in.Key, MaxKeys: aws.Int32(1)})
		switch {
		case listErr != nil && answerOf(listErr).refused():
		case listErr != nil:
			err = listErr // the question is still open
		case len(listed.Contents) > 0 && aws.ToString(listed.Contents[0].Key) == *in.Key:
			out, err = b.client().GetObject(ctx, in)
		case len(listed.Contents) > 0 || !aws.ToBool(listed.IsTruncated):
			err = unlistedError{err}
		}
	}
	if err != nil {
		return nil, nil, err
	}
	defer out.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, min(max(aws.ToInt64(out.ContentLength), 0), trustedLength)+bytes.MinRead))
	_, err = io.Copy(body, out.Body)
	return out, body.Bytes(), err
}

// trustedLength bounds what is allocated on the word of a Content-Length.
const trustedLength = 256 << 20

// Put copies the body, as Swap does, because net/http may still be reading a
// request after a cancelled call has returned.
func (b *bucket) Put(ctx context.Context, name string, body []byte) error {
	_, err := b.client().PutObject(ctx, &s3.PutObjectInput{Bucket: b.name, Key: &name, Body: bytes.NewReader(bytes.Clone(body))})
	return b.failed("writing", name, err)
}

func (b *bucket) Swap(ctx context.Context, name, etag string, u store.Update) (store.Version, error) {
	in := &s3.PutObjectInput{Bucket: b.name, Key: &name, Body: bytes.NewReader(bytes.Join(u.Parts, nil))}
	if etag == "" {
		in.IfNoneMatch = aws.String("*")
	} else {
		in.IfMatch = &etag
	}
	out, err := b.client().PutObject(ctx, in)
	if err != nil {
		a := answerOf(err)
		if a.status == http.StatusPreconditionFailed || a.missing() {
			return store.Version{Date: a.date}, store.ErrConflict
		}
		return store.Version{Date: a.date}, b.failed("writing", name, err)
	}
	if aws.ToString(out.ETag) == "" {
		return store.Version{}, b.failed("writing", name, errNoETag)
	}
	date, _ := awsmiddleware.GetServerTime(out.ResultMetadata)
	return store.Version{ETag: *out.ETag, Date: date}, nil
}

func (b *bucket) Delete(ctx context.Context, names ...string) error {
	for batch := range slices.Chunk(names, deleteBatch) {
		objects := make([]types.ObjectIdentifier, len(batch))
		for i := range batch {
			objects[i].Key = &batch[i]
		}
		out, err := b.client().DeleteObjects(ctx, &s3.DeleteObjectsInput{
			Bucket: b.name, Delete: &types.Delete{Objects: objects, Quiet: aws.Bool(true)},
		})
		if err != nil {
			return b.failed("deleting", batch[0], err)
		}
		for _, e := range out.Errors {
			code := aws.ToString(e.Code)
			if code == "NoSuchKey" {
				continue
			}
			err := errors.New(code + ": " + aws.ToString(e.Message))
			if code == "AccessDenied" {
				err = fmt.Errorf("%w: %w", store.ErrDenied, err)
			}
			return b.failed("deleting", aws.ToString(e.Key), err)
		}
	}
	return nil
}

func (b *bucket) List(ctx context.Context, dir string) ([]store.Info, error) {
	var infos []store.Info
	add := func(key *string, size int64) {
		// Consoles mark a folder with an empty object of the folder's own name.
		if name := strings.TrimPrefix(aws.ToString(key), dir); name != "" {
			infos = append(infos, store.Info{Name: name, Size: size})
		}
	}
	pages := s3.NewListObjectsV2Paginator(b.client(), &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &dir, Delimiter: aws.String("/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.failed("listing", dir, err)
		}
		for _, o := range page.Contents {
			add(o.Key, aws.ToInt64(o.Size))
		}
		for _, p := range page.CommonPrefixes {
			add(p.Prefix, 0)
		}
	}
	return infos, nil
}
