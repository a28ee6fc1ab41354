/* Stands in for a release of NVRTC that changes the process's locale. It can do nothing else. */
#include <locale.h>
#include <stdlib.h>

__attribute__((constructor)) static void change_locale(void) {
    setlocale(LC_ALL, "C");
    setenv("RUDE_NVRTC_RAN", "1", 1);
}
