package signature_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/signature"
)

func TestASecretWithASignaturesVersionInFrontIsNamedAsTheCause(t *testing.T) {
	const secret = "whsec_c2FtcGxlIHNlY3JldCwgbm90"
	header, body, now := http.Header{}, []byte("{}"), time.Now()
	expect.NoError(t, signature.SignStandard(header, "id", body, now, secret))
	for _, pasted := range []string{"v1," + secret, `"v1, ` + secret + `"`, "v1=" + secret, "v1a,whpk_c2FtcGxl"} {
		for _, err := range []error{
			signature.CheckSecret(pasted),
			signature.SignStandard(http.Header{}, "id", body, now, pasted),
			signature.VerifyStandard(header, body, now, pasted),
			signature.VerifyStandard(header, body, now, "whsec_b3RoZXI=", pasted),
			signature.VerifyTimestamped(signature.SignTimestamped(body, now, secret), body, now, pasted),
			signature.VerifyBody(signature.SignBody(body, secret), body, pasted),
		} {
			expect.Error(t, err, "a signature's version")
			expect.Lacks(t, err.Error(), secret)
			expect.Equal(t, errors.Is(err, signature.ErrSecret), true)
		}
		expect.NoError(t, signature.VerifyStandard(header, body, now, pasted, secret))
	}
	expect.NoError(t, signature.CheckSecret("v1,an older sender's own text"))
}
