package s3

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination/sigv4"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The values of a destination's Addressing, which says where in a URL the bucket's name goes.
const (
	inPath = "path"
	inHost = "virtual"
)

// bucketURL returns the URL that an object's key is appended to, which ends in a slash.
func bucketURL(d *hook.Destination) (*url.URL, error) {
	amazon := "https://s3." + d.Region + ".amazonaws.com"
	if strings.HasPrefix(d.Region, "cn-") {
		amazon += ".cn"
	}
	endpoint := strings.TrimRight(cmp.Or(d.Endpoint, amazon), "/")
	if !isBucketInHost(d) {
		return sigv4.ParseURL("endpoint", endpoint+"/"+d.Bucket+"/")
	}

	bucket, err := sigv4.ParseURL("endpoint", endpoint+"/")
	if err != nil {
		return nil, err
	}
	if net.ParseIP(bucket.Hostname()) != nil {
		return nil, hook.Invalid("addressing", "cannot be virtual where the endpoint is an IP address")
	}
	if d.Endpoint == "" || !startsWithBucket(bucket, d) {
		bucket.Host = d.Bucket + "." + bucket.Host
	}
	return bucket, nil
}

// isBucketInHost reports whether the bucket's name goes in the host name instead of the path. Unless Addressing is set,
// a custom endpoint uses the path and AWS uses the host name. A bucket name with a dot uses the path at AWS too,
// because the host name would not match the certificate.
func isBucketInHost(d *hook.Destination) bool {
	if d.Addressing != "" {
		return d.Addressing == inHost
	}
	return d.Endpoint == "" && !strings.Contains(d.Bucket, ".")
}

func startsWithBucket(endpoint *url.URL, d *hook.Destination) bool {
	return strings.HasPrefix(strings.ToLower(endpoint.Host), d.Bucket+".")
}

// Normalize implements [broker.Kind]. It removes the bucket's name from the endpoint. Dashboards often show the
// bucket's URL as the endpoint, which would put the bucket's name in each object's URL twice.
func (Kind) Normalize(d *hook.Destination, stored hook.Destination) error {
	if d.Endpoint == "" || d.Bucket == "" {
		return nil
	}
	isUnchanged := d.Endpoint == stored.Endpoint && d.Bucket == stored.Bucket &&
		d.Region == stored.Region && d.Addressing == stored.Addressing
	if isUnchanged {
		return nil // Do not change where an existing webhook stores its objects.
	}

	if err := hook.CheckNoStrayCharacters("endpoint", d.Endpoint); err != nil {
		return err
	}
	if !strings.Contains(d.Endpoint, "://") {
		d.Endpoint = "https://" + d.Endpoint
	}
	endpoint, err := sigv4.ParseURL("endpoint", d.Endpoint)
	if err != nil {
		return err
	}

	path := strings.TrimRight(endpoint.Path, "/")
	switch {
	case strings.HasSuffix(path, "/"+d.Bucket):
		d.Endpoint = strings.TrimSuffix(strings.TrimRight(d.Endpoint, "/"), "/"+d.Bucket)
	case d.Addressing != "":
		// The user has said where the bucket goes, so nothing has to be guessed.
	case strings.HasPrefix(path, "/"+d.Bucket+"/"):
		return hook.Invalid("endpoint", "has the bucket's name and a folder in its path; "+
			"remove both, and give the folder as prefix. If that path is the service's own, set addressing to path")
	case startsWithBucket(endpoint, d):
		// The bucket "minio" at minio.example.com looks the same, and a wrong guess would write to another bucket.
		return hook.Invalid("endpoint", "starts with the bucket's name; "+
			"if it is the bucket's own address, set addressing to virtual, and otherwise to path")
	}
	return sigv4.CheckRegionOfHost(d.Region, endpoint.Hostname())
}
