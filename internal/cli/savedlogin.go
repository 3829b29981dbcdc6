package cli

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/client"
)

// savedLogin is a session from "arauto login". Each server has its own file in the user's config folder,
// so a token is only ever sent to the server that issued it.
type savedLogin struct {
	Server    string    `json:"server"`
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// savedLoginPath returns an [fs.ErrNotExist] if the user has no config folder, as in many containers.
func savedLoginPath(server string) (string, error) {
	const nameBytes = 16

	folder, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find the config folder: %w: %w", err, fs.ErrNotExist)
	}
	hash := sha256.Sum256([]byte(server))
	return filepath.Join(folder, "arauto", fmt.Sprintf("login-%x.json", hash[:nameBytes])), nil
}

// readSavedLogin returns an [fs.ErrNotExist] if the user has not signed in to the server.
func readSavedLogin(server string) (*savedLogin, error) {
	path, err := savedLoginPath(server)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the saved session: %w", err)
	}

	login := new(savedLogin)
	if err := json.Unmarshal(text, login); err != nil || login.Server != server {
		return nil, fmt.Errorf("%s is damaged; run arauto login to replace it", path)
	}
	return login, nil
}

// save replaces the file in one step, so that a command that runs at the same time never reads half of it.
func (l *savedLogin) save() error {
	path, err := savedLoginPath(l.Server)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}

	file, err := os.CreateTemp(filepath.Dir(path), ".login-") // The file's mode is 0600.
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // After the rename, there is nothing to remove.

	writeErr := json.NewEncoder(file).Encode(l)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (l *savedLogin) remove() error {
	path, err := savedLoginPath(l.Server)
	if err != nil {
		return err
	}
	return os.Remove(path)
}

// savedToken returns the token of the user's session at a server, for a command that was given no key.
func savedToken(server string) (string, error) {
	login, err := readSavedLogin(server)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("no key is given for %s; set --key or ARAUTO_KEY, or run arauto login", server)
	}
	if err != nil {
		return "", err
	}
	if time.Now().After(login.ExpiresAt) {
		return "", fmt.Errorf("your session at %s has expired; run arauto login", server)
	}
	return login.Token, nil
}

// withLoginAdvice says what to do when the server rejects a saved session.
func withLoginAdvice(parsed *kong.Context, err error) error {
	key := flagNamed(parsed.Flags(), "key")
	usedSavedLogin := key != nil && key.Target.String() == ""

	apiErr, isFromServer := errors.AsType[*client.Error](err)
	if usedSavedLogin && isFromServer && apiErr.Status == http.StatusUnauthorized {
		return fmt.Errorf("%w\nyour session has ended; run arauto login", err)
	}
	return err
}
