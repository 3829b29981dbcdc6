package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func mechanismOf(d *hook.Destination) sasl.Mechanism {
	switch hashed := (scram.Auth{User: d.Username, Pass: d.Password}); d.Mechanism {
	case "scram-sha-256":
		return boundedScram{hashed.AsSha256Mechanism()}
	case "scram-sha-512":
		return boundedScram{hashed.AsSha512Mechanism()}
	}
	return plain.Auth{User: d.Username, Pass: d.Password}.AsMechanism()
}

// boundedScram refuses more iterations than Kafka allows. The library would do a million for whichever broker asked.
type boundedScram struct{ sasl.Mechanism }

func (m boundedScram) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	return boundedSession{session}, first, err
}

type boundedSession struct{ sasl.Session }

func (s boundedSession) Challenge(challenge []byte) (bool, []byte, error) {
	const mostIterations = 16384
	for attribute := range strings.SplitSeq(string(challenge), ",") {
		if text, isCount := strings.CutPrefix(attribute, "i="); isCount {
			if iterations, _ := strconv.Atoi(text); iterations > mostIterations {
				return false, nil, fmt.Errorf("the broker asks for more than %d iterations of SCRAM", mostIterations)
			}
		}
	}
	return s.Session.Challenge(challenge)
}
