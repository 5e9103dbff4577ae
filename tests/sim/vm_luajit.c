/* LuaJIT's interpreter, without its collector. A script leaves nothing for the next, so the whole
 * state lies in one arena, and copying back its first image frees all garbage at once. */
#include "vm.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#define ARENA_BYTES ((size_t)64 << 20)
/* Less means more copying, and more falls out of the processor's caches. */
#define MAX_GARBAGE_BYTES ((size_t)1 << 18)

static alignas(max_align_t) char arena[ARENA_BYTES];
static size_t used_bytes;
static char image[ARENA_BYTES];
static size_t image_bytes;

static void *allocate(void *data, void *old_block, size_t old_bytes, size_t bytes)
{
    (void)data;
    if (bytes <= old_bytes) {
        return bytes > 0 ? old_block : NULL;
    }
    if (bytes > ARENA_BYTES - used_bytes) {
        return NULL;
    }
    char *block = arena + used_bytes;
    used_bytes += (bytes + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
    return old_block != NULL ? memcpy(block, old_block, old_bytes) : block;
}

lua_State *vm_open(void)
{
    lua_State *lua = lua_newstate(allocate, NULL);
    if (lua == NULL) {
        return NULL;
    }
    luaL_openlibs(lua);
    lua_gc(lua, LUA_GCSTOP, 0);
    /* Compiled code would lie outside the arena. It also gains nothing on scripts that mostly make
     * closures and call C. */
    return luaL_dostring(lua, "jit.off()") == 0 ? lua : NULL;
}

void vm_keep(void)
{
    image_bytes = used_bytes;
    memcpy(image, arena, image_bytes);
}

void vm_tidy(void)
{
    if (used_bytes - image_bytes > MAX_GARBAGE_BYTES) {
        used_bytes = image_bytes;
        memcpy(arena, image, image_bytes);
    }
}
