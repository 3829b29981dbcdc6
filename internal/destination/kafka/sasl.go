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
	hashed := scram.Auth{User: d.Username, Pass: d.Password}
	switch d.Mechanism {
	case "scram-sha-256":
		return boundedScram{hashed.AsSha256Mechanism()}
	case "scram-sha-512":
		return boundedScram{hashed.AsSha512Mechanism()}
	default:
		return plain.Auth{User: d.Username, Pass: d.Password}.AsMechanism()
	}
}

// maxScramIterations is the most that Kafka itself allows.
const maxScramIterations = 16384

// boundedScram limits SCRAM's iteration count. The library would run a million iterations if a broker asked for them.
type boundedScram struct{ sasl.Mechanism }

func (m boundedScram) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	if err != nil {
		return nil, nil, err
	}
	return boundedSession{session}, first, nil
}

type boundedSession struct{ sasl.Session }

func (s boundedSession) Challenge(challenge []byte) (bool, []byte, error) {
	for attribute := range strings.SplitSeq(string(challenge), ",") {
		text, isCount := strings.CutPrefix(attribute, "i=")
		if !isCount {
			continue
		}
		iterations, _ := strconv.Atoi(text) // The library rejects a count that is not a number.
		if iterations > maxScramIterations {
			return false, nil, fmt.Errorf("the broker asks for more than %d iterations of SCRAM", maxScramIterations)
		}
	}
	return s.Session.Challenge(challenge)
}
