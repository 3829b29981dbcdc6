package doctor

func (f *facts) checkEncryption() Finding {
	const encryption = check("encryption")
	switch {
	case f.Database.EncryptionStagesLeft > 0:
		return encryption.warning("Some data of an earlier release is not encrypted yet; stages left: %d.",
			f.Database.EncryptionStagesLeft).
			withRemedy("Let a server of this release run. It encrypts that data in the background, and logs its progress.")
	case f.Database.KeysToRotate > 0:
		return encryption.warning("The master key is being rotated; data keys left: %d.", f.Database.KeysToRotate).
			withRemedy("Run every node with both --master-key and --previous-master-key until none is left.")
	case f.settings.PreviousMasterKey != "":
		return encryption.warning("The master key has been rotated, and the previous key is still set.").
			withRemedy("Remove --previous-master-key. Keep that key for as long as you keep older backups.")
	default:
		return encryption.fine("Payloads and secrets are encrypted.")
	}
}
