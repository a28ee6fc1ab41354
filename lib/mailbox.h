/* Failed device_asserts. Each assert in a runtime has a number, and a kernel that fails one leaves
 * that number in the device's mailbox, where the next launch or synchronise finds it. */
#ifndef LIB_MAILBOX_H
#define LIB_MAILBOX_H

#include "lib/variant.h"

/* Numbers a new variant's asserts, and forgets them when it goes. */
void mailbox_add_sites(struct variant *variant);
void mailbox_remove_sites(struct variant *variant);

kiln_status mailbox_report(kiln_runtime *runtime);

/* KILN_ERROR_ASSERT if there is word of a failure, which is then taken out. */
static inline kiln_status mailbox_check(kiln_runtime *runtime) {
    const struct assert_mailbox *mailbox = runtime->device->mailbox;
    if (mailbox && __atomic_load_n(&mailbox->site, __ATOMIC_RELAXED))
        return mailbox_report(runtime);
    return KILN_OK;
}

#endif
