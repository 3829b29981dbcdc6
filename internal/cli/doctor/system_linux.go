package doctor

import "golang.org/x/sys/unix"

var fileSystems = map[uint32]fileSystem{
	unix.TMPFS_MAGIC: inMemory, unix.RAMFS_MAGIC: inMemory, unix.OVERLAYFS_SUPER_MAGIC: inContainer,
	unix.NFS_SUPER_MAGIC: overNetwork, unix.CIFS_SUPER_MAGIC: overNetwork, unix.SMB2_SUPER_MAGIC: overNetwork, unix.CEPH_SUPER_MAGIC: overNetwork,
}

func describeFileSystem(directory string) (_ fileSystem, freeBytes int64) {
	var described unix.Statfs_t
	if unix.Statfs(directory, &described) != nil {
		return 0, -1
	}
	return fileSystems[uint32(described.Type)], int64(described.Bavail * uint64(described.Frsize))
}

func isClockSet() *bool {
	state, err := unix.Adjtimex(new(unix.Timex)) // which with no mode only reads
	if err != nil {
		return nil
	}
	return new(state != unix.TIME_ERROR)
}
