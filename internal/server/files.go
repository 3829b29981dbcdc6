package server

import "log/slog"

// AdvisedOpenFiles is an open-file limit that leaves room for thousands of connections in each direction.
const AdvisedOpenFiles = 16384

const (
	// reservedFiles are for the database, the resolver, mail, and the connections to --metrics-listen.
	reservedFiles         = 128
	maxMetricsConnections = 16
	maxInboundConnections = 8192
	// minSockets is the minimum number of sockets, which applies even if the open-file limit is very low.
	minSockets = 48
	// enoughOpenFiles is the lowest open-file limit that causes no warning.
	enoughOpenFiles = 8192
)

// socketLimits limits the connections in each direction, so that neither direction can use up the file descriptors that
// the rest of the server needs.
type socketLimits struct {
	inbound  int64
	outbound int64
}

// divideFiles gives a third of the spare files to inbound connections, and two thirds to outbound ones.
func divideFiles(openFiles int64) socketLimits {
	spare := max(minSockets, openFiles-reservedFiles)
	return socketLimits{inbound: min(maxInboundConnections, spare/3), outbound: spare * 2 / 3}
}

func warnOfFewFiles(openFiles int64, log *slog.Logger) {
	if openFiles >= enoughOpenFiles {
		return
	}
	const message = "the open-file limit is low, so fewer requests are served and sent at once; " +
		"raise it with ulimit -n or LimitNOFILE"
	log.Warn(message, "limit", openFiles, "advised", AdvisedOpenFiles)
}
