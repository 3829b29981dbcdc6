package server

import "log/slog"

const (
	// reservedFiles are for the database, the resolver, mail, and the connections to --metrics-listen.
	reservedFiles, metricsConnections = 128, 16
	maxInbound                        = 8192
)

// AdvisedOpenFiles is a limit that leaves room for thousands of connections each way.
const AdvisedOpenFiles = 16384

// files says how many connections there may be in each direction, so that neither can take the files that the rest needs.
type files struct{ inbound, outbound int64 }

func divideFiles(limit int64, log *slog.Logger) files {
	const enough, least = 8192, 48
	if limit < enough {
		log.Warn("the open-file limit is low, so fewer requests are served and sent at once; raise it with ulimit -n or LimitNOFILE", "limit", limit, "advised", AdvisedOpenFiles)
	}
	spare := max(least, limit-reservedFiles)
	return files{inbound: min(maxInbound, spare/3), outbound: spare * 2 / 3}
}
