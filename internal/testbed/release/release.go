// Package release builds an earlier release of Arauto from the repository's history.
package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// These are the commits of the releases that wrote each earlier database format.
const (
	Format1 = "e54655e"
	Format2 = "930b352"
)

// ErrNoHistory means that the commit is missing, as in a shallow clone or an archive.
var ErrNoHistory = errors.New("the repository's history is not available")

// Build builds the given commit in the given directory, and returns the path of the binary.
func Build(ctx context.Context, commit, directory string) (string, error) {
	source := filepath.Join(directory, "source-"+commit)
	binary := filepath.Join(directory, "arauto-"+commit)
	if err := os.MkdirAll(source, 0o750); err != nil {
		return "", err
	}
	if exec.CommandContext(ctx, "git", "cat-file", "-e", commit).Run() != nil {
		return "", ErrNoHistory
	}

	const script = `git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2" &&
		go build -C "$2" -o "$3" ./cmd/arauto`
	output, err := exec.CommandContext(ctx, "sh", "-c", script, "sh", commit, source, binary).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", commit, err, output)
	}
	return binary, nil
}
