package hook

import "time"

// The fixed limits. docs/limits.md lists them for users.
const (
	MaxDataBytes           = 1 << 20
	MaxDataDepth           = 128
	MaxBatchEvents         = 1000
	MaxBatchDeliveries     = 20_000
	MaxAttempts            = 1000
	MaxPageAttempts        = 2000
	MaxWebhooksPerOrg      = 100
	MaxKeysPerOrg          = 100
	MaxLongPollsPerOrg     = 100
	MaxRequestsPerOrg      = 256
	MaxRunningJobsPerOrg   = 10
	MaxWebhookJobsPerOrg   = 256
	MaxResponseHeaderBytes = 2 << 10
	MaxPatterns            = 1000
	MaxURLBytes            = 2048
	MaxNameBytes           = 255
	MaxUIDBytes            = 256
	MaxMetadataBytes       = 4096
	MaxChannels            = 10
	MaxTags                = 10
	MaxTagBytes            = 128
	MaxVersions            = 20
	MaxDescriptionBytes    = 4096
	MaxCatalogJSONBytes    = 128 << 10
	MaxAdminEmails         = 50
	MaxNetworks            = 100
	MaxHeaders             = 20
	MaxHeaderBytes         = 8 << 10
	MaxPEMBytes            = 32 << 10
	MaxFilterBytes         = 2048
	MaxTransformBytes      = 8 << 10
	MaxBatchBytes          = 4 << 20
	MaxBatchWaitMS         = 60_000
	MaxRetries             = 100
	MaxPreviousSecrets     = 5
	MaxInFlight            = 256
	MaxResponseBodyBytes   = 4 << 10
	MaxPageBytes           = 8 << 20

	// MaxSafeInteger bounds the numbers that callers choose, because a
	// JavaScript receiver reads anything larger wrongly.
	MaxSafeInteger = 1<<53 - 1

	MaxOverlap          = 168 * time.Hour
	MaxTimeout          = time.Minute
	MaxRetryDelay       = 30 * 24 * time.Hour
	MaxRetryAfter       = 24 * time.Hour
	MaxLongPoll         = 30 * time.Second
	IdempotencyLifetime = 24 * time.Hour
)
