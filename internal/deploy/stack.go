package deploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"
)

// stack is a CloudFormation stack as last described.
type stack struct {
	id, name, status, reason  string
	parameters, outputs, tags map[string]string
}

func stackOf(s *types.Stack) *stack {
	out := &stack{
		id: aws.ToString(s.StackId), name: aws.ToString(s.StackName), status: string(s.StackStatus), reason: aws.ToString(s.StackStatusReason),
		parameters: map[string]string{}, outputs: map[string]string{}, tags: map[string]string{},
	}
	for _, p := range s.Parameters {
		out.parameters[aws.ToString(p.ParameterKey)] = aws.ToString(p.ParameterValue)
	}
	for _, o := range s.Outputs {
		out.outputs[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	for _, t := range s.Tags {
		out.tags[aws.ToString(t.Key)] = aws.ToString(t.Value)
	}
	return out
}

// busy is false for a stack under review, which waits for a person.
func (s *stack) busy() bool {
	return strings.HasSuffix(s.status, "_IN_PROGRESS") && s.status != "REVIEW_IN_PROGRESS"
}

// says matches on the text, because CloudFormation has one code for most errors.
func says(err error, text string) bool {
	e, ok := errors.AsType[smithy.APIError](err)
	return ok && e.ErrorCode() == "ValidationError" && strings.Contains(e.ErrorMessage(), text)
}

// describe returns nil if there is no such stack. A deleted one is found by its ID alone.
func (f *Fleet) describe(ctx context.Context, nameOrID string) (*stack, error) {
	out, err := f.client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &nameOrID})
	if err != nil && !says(err, "does not exist") {
		return nil, fmt.Errorf("reading stack %s: %w", nameOrID, err)
	}
	if err != nil || len(out.Stacks) == 0 {
		return nil, nil
	}
	return stackOf(&out.Stacks[0]), nil
}

// idle returns the named stack, or nil, once nothing is under way on it. It must bear the given tags.
func (f *Fleet) idle(ctx context.Context, name string, tags map[string]string) (*stack, error) {
	s, err := f.describe(ctx, name)
	if err != nil || s == nil {
		return nil, err
	}
	for key, value := range tags {
		if s.tags[key] != value {
			return nil, fmt.Errorf("stack %s was not made by cistern deploy, and is left alone: choose another fleet name", name)
		}
	}
	if s.busy() {
		f.report(name, "waiting for an earlier change (%s)", s.status)
		if s, _, err = f.follow(ctx, s, ""); err != nil || s.status == "DELETE_COMPLETE" {
			return nil, err
		}
	}
	return s, nil
}

// settled is idle, after clearing up what an earlier failure left. Last is the stack
// as it was last in service, which may be one that was half deleted and is now gone.
func (f *Fleet) settled(ctx context.Context, name string, tags map[string]string) (s, last *stack, err error) {
	if s, err = f.idle(ctx, name, tags); err != nil || s == nil {
		return nil, nil, err
	}
	switch s.status {
	case "ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED", "DELETE_FAILED":
		f.report(name, "clearing away a failed attempt (%s)", s.status)
		if len(s.outputs) > 0 {
			last = s
		}
		return nil, last, f.delete(ctx, s)
	case "UPDATE_ROLLBACK_FAILED":
		s, err = f.operate(ctx, s, "finishing a rollback", "UPDATE_ROLLBACK_COMPLETE", func(token *string) error {
			_, err := f.client.ContinueUpdateRollback(ctx, &cloudformation.ContinueUpdateRollbackInput{StackName: &s.id, ClientRequestToken: token})
			return err
		})
	}
	return s, s, err
}

func (f *Fleet) delete(ctx context.Context, s *stack) error {
	_, err := f.operate(ctx, s, "deleting", "DELETE_COMPLETE", func(token *string) error {
		_, err := f.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.id, ClientRequestToken: token})
		return err
	})
	return err
}

// The second lets a template with SAM's transform go without a change set.
var capabilities = []types.Capability{types.CapabilityCapabilityIam, types.CapabilityCapabilityAutoExpand}

// apply creates a stack, or updates old, and says which it did.
func (f *Fleet) apply(ctx context.Context, old *stack, name, template string, values, tags map[string]string) (*stack, string, error) {
	var parameters []types.Parameter
	for key, value := range values {
		parameters = append(parameters, types.Parameter{ParameterKey: &key, ParameterValue: &value})
	}
	if old == nil {
		in := &cloudformation.CreateStackInput{StackName: &name, TemplateBody: &template, Parameters: parameters, Capabilities: capabilities}
		for key, value := range tags {
			in.Tags = append(in.Tags, types.Tag{Key: &key, Value: &value})
		}
		s, err := f.operate(ctx, &stack{id: name, name: name}, "creating", "CREATE_COMPLETE", func(token *string) error {
			in.ClientRequestToken = token
			_, err := f.client.CreateStack(ctx, in)
			return err
		})
		return s, "created", err
	}

	// CloudFormation itself would run an update for any template that has a transform.
	deployed, err := f.client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &old.id, TemplateStage: types.TemplateStageOriginal})
	if err != nil {
		return nil, "", fmt.Errorf("reading the template of %s: %w", name, err)
	}
	if aws.ToString(deployed.TemplateBody) == template && maps.Equal(values, old.parameters) {
		return old, "unchanged", nil
	}
	s, err := f.operate(ctx, old, "updating", "UPDATE_COMPLETE", func(token *string) error {
		_, err := f.client.UpdateStack(ctx, &cloudformation.UpdateStackInput{
			StackName: &old.id, TemplateBody: &template, Parameters: parameters, Capabilities: capabilities, ClientRequestToken: token,
		})
		return err
	})
	if says(err, "No updates are to be performed") {
		return old, "unchanged", nil
	}
	return s, "updated", err
}

var aftermath = map[string]string{
	"ROLLBACK_COMPLETE":        "It was rolled back. Deploy again when the cause is mended.",
	"UPDATE_ROLLBACK_COMPLETE": "It was rolled back, and the previous version is serving.",
	"UPDATE_ROLLBACK_FAILED":   "Its rollback failed too. Deploying again resumes that.",
}

// operate starts an operation under a new token, and follows it to the status goal.
func (f *Fleet) operate(ctx context.Context, s *stack, doing, goal string, start func(token *string) error) (*stack, error) {
	f.report(s.name, "%s", doing)
	token := "cistern-" + rand.Text()
	if err := start(&token); err != nil {
		return nil, fmt.Errorf("%s stack %s: %w", doing, s.name, err)
	}
	s, cause, err := f.follow(ctx, s, token)
	if err != nil {
		return nil, err
	}
	if s.status != goal {
		return nil, fmt.Errorf("%s stack %s failed: %s\n%s", doing, s.name, cmp.Or(cause, s.reason), cmp.Or(aftermath[s.status], "It is left in "+s.status+"."))
	}
	return s, nil
}

const (
	firstPoll = 20 * time.Millisecond
	maxPoll   = 4 * time.Second
)

// follow waits until s is idle. It reports the events of the operation with the
// given token, and returns the first failure among them, which caused the rest.
func (f *Fleet) follow(ctx context.Context, s *stack, token string) (_ *stack, cause string, _ error) {
	seen := ""
	for pause := firstPoll; ; pause = min(4*pause, maxPoll) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, "", fmt.Errorf("stopped watching stack %s, which AWS goes on changing: %w", s.name, ctx.Err())
		}
		now, err := f.describe(ctx, s.id)
		if err != nil {
			return nil, "", err
		} else if now == nil {
			return nil, "", fmt.Errorf("stack %s has vanished", s.name)
		}
		s = now
		events, err := f.eventsSince(ctx, s, token, seen)
		if err != nil {
			return nil, "", err
		}
		for _, e := range slices.Backward(events) {
			seen = aws.ToString(e.EventId)
			resource, status, reason := aws.ToString(e.LogicalResourceId), string(e.ResourceStatus), aws.ToString(e.ResourceStatusReason)
			switch {
			case strings.HasSuffix(status, "_FAILED"):
				f.report(s.name, "%s %s: %s", resource, status, reason)
				if cause == "" && !strings.HasSuffix(reason, " cancelled") {
					cause = resource + ": " + reason
				}
			case resource == s.name && strings.Contains(status, "ROLLBACK"):
				f.report(s.name, "%s", status)
				cause = cmp.Or(cause, reason) // a failed transform has no resource of its own
			case strings.HasSuffix(status, "_COMPLETE"):
				f.report(s.name, "%s %s", resource, status)
			}
		}
		if !s.busy() {
			return s, cause, nil
		}
	}
}

// eventsSince returns one operation's events after the one with ID seen, newest first.
func (f *Fleet) eventsSince(ctx context.Context, s *stack, token, seen string) ([]types.StackEvent, error) {
	var events []types.StackEvent
	pages := cloudformation.NewDescribeStackEventsPaginator(f.client, &cloudformation.DescribeStackEventsInput{StackName: &s.id})
	for token != "" && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading the events of %s: %w", s.name, err)
		}
		for _, e := range page.StackEvents {
			if aws.ToString(e.EventId) == seen || aws.ToString(e.ClientRequestToken) != token {
				return events, nil
			}
			events = append(events, e)
		}
	}
	return events, nil
}
