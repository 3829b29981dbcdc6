package doctor

import "golang.org/x/sys/unix"

// unsafeFileSystems maps the magic number of a file system to its kind. Any other number is an ordinaryDisk.
var unsafeFileSystems = map[uint32]fileSystem{
	unix.TMPFS_MAGIC:           inMemory,
	unix.RAMFS_MAGIC:           inMemory,
	unix.OVERLAYFS_SUPER_MAGIC: inContainer,
	unix.NFS_SUPER_MAGIC:       overNetwork,
	unix.CIFS_SUPER_MAGIC:      overNetwork,
	unix.SMB2_SUPER_MAGIC:      overNetwork,
	unix.CEPH_SUPER_MAGIC:      overNetwork,
}

// describeFileSystem returns the kind of a directory's file system, and its free bytes.
func describeFileSystem(directory string) (fileSystem, int64) {
	var stats unix.Statfs_t
	if err := unix.Statfs(directory, &stats); err != nil {
		return ordinaryDisk, unknownFreeBytes
	}
	return unsafeFileSystems[uint32(stats.Type)], int64(stats.Bavail * uint64(stats.Frsize))
}

func isClockSynced() *bool {
	state, err := unix.Adjtimex(new(unix.Timex)) // With no mode set, this call only reads.
	if err != nil {
		return nil
	}
	return new(state != unix.TIME_ERROR)
}
