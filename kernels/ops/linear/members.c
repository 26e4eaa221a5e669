/* Which columns of a projection have which adapter. */
#include <inttypes.h>

#include "ops/linear/projection.h"

static int member_count(const struct layer_keys *keys)
{
    int count = 0;
    while (count < MAX_MEMBERS && keys->members[count] > 0)
        ++count;
    return count;
}

static bool is_adapted(const struct layer_keys *keys, int member)
{
    return !(keys->unadapted >> member & 1);
}

int64_t adapter_count(const struct layer_keys *keys)
{
    if (keys->lora_rank == 0)
        return 0;
    int64_t count = 0;
    for (int member = 0; member < member_count(keys); ++member)
        count += is_adapted(keys, member);
    return member_count(keys) > 0 ? count : keys->lora_groups;
}

struct adapter projection_adapter(const struct projection *projection, int64_t index)
{
    const struct layer_keys *keys = &projection->keys;
    if (member_count(keys) == 0) {
        const int64_t first = run_start(projection->out, keys->lora_groups, index);
        const int64_t end = run_start(projection->out, keys->lora_groups, index + 1);
        return (struct adapter){first, first, end - first};
    }
    struct adapter adapter = {0};
    for (int member = 0; member < MAX_MEMBERS; ++member) {
        adapter.width = keys->members[member];
        if (is_adapted(keys, member) && index-- == 0)
            break;
        adapter.first_col += adapter.width;
        adapter.first_row += is_adapted(keys, member) ? adapter.width : 0;
    }
    return adapter;
}

int64_t projection_adapted_width(const struct projection *projection)
{
    const int64_t count = adapter_count(&projection->keys);
    if (count == 0)
        return 0;
    const struct adapter last = projection_adapter(projection, count - 1);
    return last.first_row + last.width;
}

static void join_unadapted_neighbours(struct layer_keys *keys)
{
    const struct layer_keys given = *keys;
    memset(keys->members, 0, sizeof keys->members);
    keys->unadapted &= SECOND_UNADAPTED;
    int last = -1;
    for (int member = 0; member < member_count(&given); ++member) {
        last += last < 0 || is_adapted(&given, member) || is_adapted(keys, last);
        keys->members[last] += given.members[member];
        keys->unadapted |= (int64_t)!is_adapted(&given, member) << last;
    }
}

static bool members_are_groups(const struct layer_keys *keys, int64_t out)
{
    const int count = member_count(keys);
    for (int member = 0; member < count; ++member)
        if (!is_adapted(keys, member) ||
            keys->members[member] !=
                run_start(out, count, member + 1) - run_start(out, count, member))
            return false;
    return true;
}

void layer_complete_members(struct layer_keys *keys, int64_t out, bool has_second)
{
    join_unadapted_neighbours(keys);
    if (!has_second)
        keys->unadapted &= ~SECOND_UNADAPTED;
    if (member_count(keys) == 0)
        return;
    keys->lora_groups = 1;
    if (adapter_count(keys) == 0 && (!has_second || keys->unadapted & SECOND_UNADAPTED))
        keys->lora_rank = 0;
    if (members_are_groups(keys, out)) {
        keys->lora_groups = member_count(keys);
        memset(keys->members, 0, sizeof keys->members);
    }
}

bool projection_check_members(const struct projection *projection, struct error *error)
{
    const struct layer_keys *keys = &projection->keys;
    int64_t total = 0;
    for (int member = 0; member < member_count(keys); ++member)
        total += keys->members[member];
    if (total > 0 && total != projection->out)
        return fail(error, BAD_INPUT, "the members have %" PRId64 " features, and w has %" PRId64,
                    total, projection->out);
    return keys->lora_groups <= projection->out ||
           fail(error, BAD_INPUT,
                "lora_groups=%" PRId64 " is more than the %" PRId64 " features that they share",
                keys->lora_groups, projection->out);
}
