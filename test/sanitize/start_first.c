/*
 * Starts a preloaded AddressSanitizer before any other library's constructor. Left alone, it starts
 * inside a malloc() that glibc makes under its locale lock, spoils that lock, and the server hangs.
 */
void __asan_init(void);

__attribute__((constructor)) static void start_first(void)
{
    __asan_init();
}
