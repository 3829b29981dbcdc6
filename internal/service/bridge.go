package service

import "github.com/arauto-webhooks/arauto/internal/auth"

// This file goes with Caller.Key.

// Require checks a right.
func (c *Caller) Require(right auth.Right) error {
	if c.Key != nil {
		return new(auth.ForKey(c.Key)).Require(right)
	}
	return c.Principal.Require(right)
}

// IsOperator reports whether the caller is on the operator's side.
func (c *Caller) IsOperator() bool { return c.Key != nil || c.Principal.IsOperator() }
