package s3store

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"cistern/snapshot/store"
)

var errNoETag = errors.New("the server's answer has no ETag")

// unlistedError is a refused GET whose key a listing has proved missing.
type unlistedError struct{ refusal error }

func (e unlistedError) Error() string { return e.refusal.Error() }
func (e unlistedError) Unwrap() error { return e.refusal }

// answer is what the server said, or zero if it said nothing.
type answer struct {
	status        int
	code, message string
	date          time.Time
}

func answerOf(err error) (a answer) {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		a.status, a.date = e.Response.StatusCode, dateOf(e.Response.Response)
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		a.code, a.message = e.ErrorCode(), e.ErrorMessage()
	}
	if _, ok := errors.AsType[unlistedError](err); ok {
		a.status, a.code = http.StatusNotFound, "NoSuchKey"
	}
	return a
}

// dateOf returns the server's clock, or zero if it gave none.
func dateOf(r *http.Response) time.Time {
	date, _ := http.ParseTime(r.Header.Get("Date"))
	return date
}

// missing is false for the 404 of a missing bucket, or of something that is not S3.
func (a answer) missing() bool { return a.status == http.StatusNotFound && a.code == "NoSuchKey" }

// refused reports that the request did nothing, and that a repeat would fare the same.
func (a answer) refused() bool {
	switch a.status {
	case http.StatusMovedPermanently, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return true
	case http.StatusBadRequest:
		// These three mean that the body was held up or spoiled on its way.
		return a.code != "RequestTimeout" && a.code != "IncompleteBody" && a.code != "BadDigest"
	}
	return false
}

// failed turns the SDK's error, if any, into one of package store's classes.
func (b *bucket) failed(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	switch a := answerOf(err); {
	case a.missing():
		err = store.ErrNotFound
	case a.refused():
		err = fmt.Errorf("%w: %d %s: %s", store.ErrDenied, a.status, a.code, a.message)
	}
	return fmt.Errorf("%s s3://%s/%s: %w", doing, *b.name, name, err)
}
