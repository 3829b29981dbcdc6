package signature_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/signature"
)

func TestNobodyCanSignWithAPublicKey(t *testing.T) {
	public, body, now := "whpk_"+base64.StdEncoding.EncodeToString(make([]byte, 32)), []byte("{}"), time.Now()
	for _, secret := range []string{public, " " + public, public[:20]} {
		expect.Equal(t, errors.Is(signature.SignStandard(http.Header{}, "id", body, now, secret), signature.ErrSecret), true)
		expect.Equal(t, errors.Is(signature.VerifyTimestamped("t=1,v1=00", body, now, secret), signature.ErrSecret), true)
		expect.Equal(t, errors.Is(signature.VerifyBody(signature.SignBody(body, secret), body, secret), signature.ErrSecret), true)
	}
}
