/* Mounting one of the kernel's own file systems where no process can see it, not even a child. */
#pragma once

/*
 * Returns a descriptor of its root, which is closed on exec and ends the mount when it is; or -1.
 * Before Linux 5.2 it is mounted on the folder `usual_place`, in a namespace made for that.
 */
int private_mount(const char *type, const char *usual_place);
