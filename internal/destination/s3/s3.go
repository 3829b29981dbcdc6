// Package s3 is the destination that puts objects in a bucket, at AWS or at any service that speaks its API.
package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Kind implements [broker.Kind].
type Kind struct{}

// Fields implements [broker.Kind].
func (Kind) Fields() []string {
	return []string{"bucket", "region", "prefix?", "endpoint?", "addressing?", "access_key_id", "secret_access_key", "session_token?"}
}

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// A key may have 1,024 bytes, and an object's own metadata 2 KB.
const longestPrefix, mostMetadataBytes = 900, 2000

// Describe implements [broker.Kind].
func (Kind) Describe(webhook *hook.Webhook, _ bool) (described broker.Description, _ error) {
	d := &webhook.Destination
	if err := cmp.Or(d.CheckFields(Kind{}.Fields()...), sigv4.CheckRegion(d.Region)); err != nil {
		return described, err
	}
	switch {
	case d.Addressing != "" && d.Addressing != inPath && d.Addressing != inHost:
		return described, hook.CheckOneOf("addressing", d.Addressing, inPath, inHost)
	case !bucketName.MatchString(d.Bucket):
		return described, hook.Invalid("bucket", "must be 3 to 63 small letters, digits, . or -")
	case len(d.Prefix) > longestPrefix || path.Clean("/"+d.Prefix+"0") != "/"+d.Prefix+"0":
		return described, hook.Invalid("prefix", "must be at most %d bytes, such as events/, with no / at its start, and no //, ./ or ../", longestPrefix)
	}
	bucket, err := bucketURL(d)
	if err != nil {
		return described, err
	}
	described = broker.Description{Address: "s3://" + d.Bucket + "/" + escape(d.Prefix), Hosts: []string{bucket.Hostname()}, IsPlain: bucket.Scheme == "http", BatchesAsLines: true}
	if d.Endpoint != "" {
		described.Address += "?endpoint=" + d.Endpoint
	}
	return described, nil
}

// escape writes a key as its signature needs it.
func escape(key string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

type producer struct {
	*sigv4.Client
	bucketURL, prefix string
}

// NewProducer implements [broker.Kind].
func (Kind) NewProducer(webhook *hook.Webhook, link broker.Link) (broker.Producer, error) {
	d := &webhook.Destination
	bucket, err := bucketURL(d)
	if err != nil {
		return nil, err
	}
	return &producer{sigv4.New("s3", d.Region, sigv4.Stored(d), link), bucket.String(), d.Prefix}, nil
}

// metadataOf returns a message's headers as an object's metadata, or an error if they do not fit.
func metadataOf(header map[string][]string) (http.Header, error) {
	metadata, size := http.Header{}, 0
	for name, values := range header {
		if name == "Content-Type" {
			continue
		}
		value := mime.QEncoding.Encode("utf-8", values[0]) // which leaves ASCII as it is
		metadata.Set("X-Amz-Meta-"+name, value)
		size += len(name) + len(value)
	}
	if size > mostMetadataBytes {
		return nil, hook.Errorf(hook.CodeLimitExceeded, "come to %d bytes with the profile's headers and the signatures; S3 takes %d",
			size, mostMetadataBytes).WithField("headers")
	}
	return metadata, nil
}

// CheckHeaders implements [broker.Kind].
func (Kind) CheckHeaders(header map[string][]string) error {
	_, err := metadataOf(header)
	return err
}

func (p *producer) Send(ctx context.Context, message *hook.Message) (string, error) {
	header, err := metadataOf(message.Header)
	if err != nil {
		return "", fmt.Errorf("%w: %w", broker.ErrUnfit, err)
	}
	contentType := message.Header["Content-Type"][0]
	header.Set("Content-Type", contentType)
	key := fmt.Sprintf("%s%020d-%s", p.prefix, message.Sequence, message.ID)
	if strings.Contains(contentType, "ndjson") {
		key += ".jsonl"
	} else if strings.Contains(contentType, "json") {
		key += ".json"
	}
	body := message.Body.Bytes()
	sum := md5.Sum(body) // which a bucket with Object Lock insists on
	header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
	_, err = p.Do(ctx, http.MethodPut, p.bucketURL+escape(key), header, body, hook.MaxResponseBodyBytes)
	if refusal, refused := errors.AsType[*sigv4.Error](err); refused && (refusal.Status == http.StatusRequestEntityTooLarge || refusal.Code == "EntityTooLarge") {
		return "", fmt.Errorf("%w: %w", broker.ErrTooLarge, refusal)
	}
	return key, err
}
