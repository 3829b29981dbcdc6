#!/bin/sh
# Records what format 2 gave for the cases in cases_test.go. Run it after changing that file.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT

git -C "$(git -C "$here" rev-parse --show-toplevel)" archive 930b352 go.mod go.sum internal | tar -x -C "$old"
mkdir "$old/internal/convert"
cp "$here/../cases_test.go" "$here/record_test.go" "$old/internal/convert"
cd "$old"
RECORD_INTO=$here go test -count=1 ./internal/convert
