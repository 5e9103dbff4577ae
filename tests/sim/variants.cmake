# Broken variants of the library, each of which the simulator must catch.
#
#   variant(NAME PROFILE CHECKS)   the profile that finds it, and the checks that may report it
#   change(FILE OLD NEW)           in a copy of lib/FILE, where OLD must occur exactly once, however
#                                  its lines are broken
#
# The profile `paths` stands for the test in paths/, which compares the scripts' paths.
#
# A script is changed with its fragments and constants put in, so the change reaches no other script.
# A fragment in scripts/parts is changed as it is written, for all that include it.

# ---- Acquire ----

# A waiter keeps one token for all its attempts, so a late rollback can remove a later grant.
variant(reused_token storm "tokens|cover|exclusion")
change(core/format/claim.c [[end += TOKEN_RANDOM_CHARS;]] [[
    if (place.arrival_us != 0) {
        memset(end, '-', TOKEN_RANDOM_CHARS);
        put_number(end + CLIENT_ID_CHARS, place.waiter_id);
        memcpy(end, context->client_id, CLIENT_ID_CHARS);
    }
    end += TOKEN_RANDOM_CHARS;]])

# An acquire whose connection broke is sent again under the same token.
variant(resends_acquire storm tokens)
change(core/nodes/outbox.c [[!redlock__scripts[call->script].grants;]] [[true;]])

# An acquire is sent again after NOSCRIPT, although its attempt has ended.
variant(acquire_after_release calm "invariant")
change(core/nodes/outbox.c [[ && !claim->ended]] "")

# ---- Fence ----

variant(no_second_round clocks fences)
change(core/locks/fence.c [[quorum, equal)]] [[quorum, grants->yes)]])

# A node counts for having acknowledged the fence, whatever its own value was.
variant(any_acknowledgement overtaken-grant fences)
change(core/locks/fence.c [[equal | (lower & raises->yes)]] [[equal | raises->yes]])

# ---- Extend and heal ----

# In the script's fast path and in its general one.
variant(extend_shortens storm "cover|exclusion")
change(scripts/extend.lua [[key, value, 'GT')]] [[key, value)]])
change(scripts/parts/extend_any.lua [[ or left_ms >= wanted_ms]] "")

# The healer and the outbox each refuse this, so it takes away both refusals.
variant(heals_quarantined forgotten-grant exclusion)
change(core/locks/renewal.c [[lacking = locks->nodes->voting]]
       [[lacking = locks->nodes->answering]])
change(core/nodes/outbox.c [[switch (round->type->reach)]]
       [[switch (round->type->script == SCRIPT_EXTEND ? REACH_ANSWERING : round->type->reach)]])
change(core/nodes/outbox.c [[INVARIANT((nodes->voting & node_bit(node->index)) != 0);]] "")

# A node that is fit, but not yet in the nodes's sets, is passed over with a code that means yes.
variant(counts_unasked_node returning-node cover)
change(core/nodes/outbox.c [[code == REDLOCK_NODE_OK ? REDLOCK_NODE_CONNECTING : code]] [[code]])

# ---- Restart guard ----

variant(trusts_uptime storm "cover|exclusion|fences")
change(scripts/guard.lua [[ and run_id ~= voted_run_id and only_a_restart_erased()]] "")

variant(founds_with_quorum founding "cover|exclusion")
change(core/nodes/label.c [[label.id += ]] [[label.id = 0 * ]])
change(core/nodes/guard.c [[ROLE_LOCKER && unfounded_nodes(nodes) == nodes->all &&
           redlock__is_whole_set(nodes, nodes->all);]]
       [[ROLE_LOCKER && !nodes->guard.seen_voting && is_quorum(&nodes->quorum, pending_nodes(nodes));]])
change(core/nodes/guard.c [[unchanged == nodes->all]] [[is_quorum(&nodes->quorum, unchanged)]])

variant(founds_on_one_read founding "cover|exclusion")
change(core/nodes/guard.c [[redlock__guard_probe(nodes, node, GUARD_SURVEY);]]
                    [[if (!guard->founding) redlock__guard_probe(nodes, node, GUARD_SURVEY);]])

variant(founds_any_nonce founding "cover|exclusion")
change(scripts/guard.lua [[is_expected and action == 'found']] [[action == 'found']])

variant(acquires_before_quorum half-founded "cover|exclusion")
change(core/nodes/gate.c [[if (has_duplicate(nodes))]]
                   [[if (nodes->voting != 0) return GATE_OPEN; if (has_duplicate(nodes))]])

# ---- Ordinary mistakes ----

variant(ignores_labels wrong-list "answers|cover|exclusion")
change(core/nodes/label.c [[strangers = strangers |]] [[strangers =]])

variant(never_labels_a_set_in_use wrong-list "answers|cover|exclusion")
change(core/nodes/label.c [[if (lacking == 0 ||]] [[if (true ||]])

variant(copies_a_remembered_id remembered-label answers)
change(core/nodes/label.c [[ & ~redlock__doubtful_ids(nodes);]] [[;]])

variant(refuses_for_a_remembered_id remembered-label answers)
change(core/nodes/gate.c [[redlock__doubtful_ids(nodes) != 0) &&]]
    [[redlock__doubtful_ids(nodes) != 0) && false &&]])

variant(awaits_only_strangers mended-label answers)
change(core/nodes/gate.c [[(has_label_from_before(nodes, since_us) ||]]
    [[((has_label_from_before(nodes, since_us) && false) ||]])

variant(derives_an_id_from_old_nonces remembered-nonce answers)
change(core/nodes/label.c [[needs_id ? nodes_with_aged_nonces(nodes) : 0]]
    [[false ? nodes_with_aged_nonces(nodes) : 0]])

variant(offers_two_ids remembered-nonce answers)
change(core/nodes/label.c [[ && nodes->guard.labelling == 0]] "")

variant(reads_nonces_for_ever remembered-nonce answers)
change(core/nodes/label.c [[id_wanted_us != 0 ? id_wanted_us :]] [[false ? id_wanted_us :]])

variant(seats_a_removed_server usurper answers)
change(core/nodes/seating.c [[&& !was_removed(roster, node)]] [[&& (was_removed(roster, node) || true)]])

variant(leaves_a_seat_usurped usurper progress)
change(core/nodes/change_in.c [[if (!has_address || usurper != NULL)]] [[if (!has_address)]])

variant(look_founds careless-look "cover|exclusion")
change(core/nodes/guard.c [[return nodes->guard.role == ROLE_LOCKER &&]] [[return]])

variant(look_promotes_alone careless-look "cover|exclusion")
change(core/nodes/guard.c [[nodes->guard.role != ROLE_LOCKER && nodes->voting == 0]] [[false]])

variant(look_credits_uptime careless-look "cover|exclusion")
change(scripts/guard.lua [[is_look and since_ms or credited_since_ms]] [[credited_since_ms]])

variant(look_raises_quarantine storm looks)
change(core/nodes/probe.c [[is_look ? 0 : nodes->context]] [[nodes->context]])

variant(init_ends_quarantine careless-init "cover|exclusion")
change(core/nodes/init.c [[pending != 0 && nodes->guard.seen_voting]] [[false]])

variant(holder_writes_pending all-flushed "cover|exclusion")
change(core/nodes/probe.c [[nodes->listener->has_locks(nodes) &&]] [[false &&]])

variant(holder_never_checks all-flushed loss)
change(core/locks/lock.c [[forgetful != 0 || (new_voters]] [[(new_voters]])

variant(ignores_failback storm "cover|exclusion|fences")
change(scripts/guard.lua [[ and not failed_back]] "")

variant(attach_counts_quarantined old-ticket "cover|exclusion")
change(core/locks/attempt.c [[attach_type = {.script = SCRIPT_EXTEND, .reach = REACH_VOTING]]
                            [[attach_type = {.script = SCRIPT_EXTEND, .reach = REACH_ANSWERING]])

variant(attach_trusts_nodes stretched-ticket answers)
change(core/locks/attempt.c [[min64(left_ms, attempt->quest->attached.lease_ms)]] [[left_ms]])

variant(loads_without_probe unseen-restart "cover|exclusion")
change(core/nodes/outbox.c [[!redlock__is_loaded(node, script)]] [[false]])

# The client goes on declaring all keys, so that only the rule about run_id is broken.
variant(trusts_missing_run_id anonymous answers)
change(scripts/parts/server_info.lua [[info_fault = 'no run_id']] "")
change(core/nodes/call.c [[= node->guard.needs_derived_keys]] [[= node->guard.needs_derived_keys || true]])

variant(never_declares_queues anonymous scripts)
change(core/nodes/call.c [[= node->guard.needs_derived_keys]] [[= node->guard.needs_derived_keys && false]])

variant(ignores_step_forward step-forward "cover|exclusion")
change(core/nodes/timing.c [[if (step_us != 0)]] [[if (step_us < 0)]])

variant(step_back_stretches_quarantine step-back progress)
change(scripts/guard.lua [[since_ms = math.min(since_ms, begins_ms)]] "")

variant(step_back_stretches_queue step-back "progress|keys")
change(scripts/parts/acquire_any.lua "drop_stretched(KEYS[at])" "")

variant(backs_off_too_briefly race "race|answers")
change(core/locks/pauses.c [[split_window_us(attempt));]]
       [[length_us(attempt->quest->locks->context, attempt));]])

variant(takes_rival_for_holder race "race|answers")
change(core/locks/refusals.c [[round->started_us > earlier->seen_us + timeout_us(locks->context)]] [[true]])
change(core/locks/refusals.c [[refusals->marks[index] == earlier->marks[index] ]] [[true]])

variant(counts_first_token_only leftovers answers)
change(core/locks/refusals.c [[count_nodes(group) > count_nodes(largest)]] [[largest == 0]])

# ---- Waiting ----

# A rollback also puts the entry back, so this takes that away too.
variant(grant_dequeues calm fairness)
change(scripts/parts/release_any.lua [[join_queue(key, place, term_ms)]] "")
change(scripts/parts/front.lua [[may_pass = is_first and not front.err]] [[
    may_pass = is_first and not front.err
    if may_pass and not try('GET', key) then
        try('ZREM', key .. ':__redlock:queue', place, '~' .. place)
    end]])

variant(rollback_leaves_no_entry calm fairness)
change(scripts/parts/release_any.lua [[join_queue(key, place, term_ms)]] "")

variant(cancel_stays_queued calm "handover|keys")
change(core/locks/request.c [[else if (leaves && request->may_be_queued)]] [[else if (false)]])

variant(release_wakes_nobody calm handover)
change(scripts/parts/hand_over.lua [[if wakes_writer then]] [[if false then]])

# The client also waits for a quorum of wake-ups, so this takes that away too.
variant(rollback_wakes_itself calm "busy loop")
change(scripts/parts/queue.lua [[elseif first ~= own then]] [[else]])
change(core/locks/request.c [[ && is_quorum(request->quest.locks->quorum, woken | request->granted)]] "")

variant(forgets_wakeup calm handover)
change(core/locks/request.c [[request->quest.woken |= node_bit(node);]]
                      [[request->quest.woken |= request->state == REQUEST_TRYING ? 0 : node_bit(node);]])

variant(entries_never_lapse storm progress)
change(scripts/parts/queue.lua [[ipairs(leases_ending(key, '1', digits(now_ms)))]] [[ipairs({})]])

variant(queue_never_expires storm keys)
change(scripts/parts/join.lua [[call('PEXPIRE', queue, lease_ms)]] "")

# The gate also keeps such a waiter from renewing its entry, so this opens the gate too.
variant(minority_waiter_stays calm handover)
change(core/locks/request.c [[request, lacks_nodes)]] [[request, false)]])
change(core/locks/request.c [[(passage == GATE_OPEN)]] [[(true)]])

# ---- Cohorts ----

variant(cohort_reserves_one_fence cohorts fences)
change(scripts/parts/fence.lua [[ + 1 + spare]] [[ + 1]])

variant(cohort_takes_the_fast_fence cohorts fences)
change(scripts/acquire.lua [[spare == '' and ]] "")

variant(cohort_counts_up_from_its_fence cohorts fences)
change(core/locks/grant.c [[ - request->quest.spare_fences]] "")

variant(cohort_admits_latecomers cohorts "cohort|fences")
change(core/locks/cohort.c [[ && entry->number <= cohort->last_member]]
                           [[ && cohort->grant.fence < cohort->last_fence]])

variant(cohort_mixes_leases cohorts "cohort|answers")
change(core/locks/cohort.c [[ || !has_same_lease(&leader->options, options)]] "")

variant(cohort_takes_the_unwilling cohorts cohort)
change(core/locks/cohort.c [[most = most < most_members(options) ? most : most_members(options);]] "")

variant(cohort_never_ends cohorts cohort)
change(core/locks/cohort.c [[window_ms(&leader->options)]] [[leader->options.ttl_ms]])

variant(cohort_trusts_its_timer cohorts "cohort|invariant")
change(core/locks/cohort.c [[return cohort->locks->context->now_us < cohort->end_us;]] [[return true;]])

variant(cohort_passes_a_lost_lock cohorts "cohort|invariant")
change(core/locks/release.c [[lock->state == LOCK_HELD && keep_ms == 0]] [[keep_ms == 0]])

variant(cohort_passes_a_ticket cohorts "cover|exclusion")
change(core/locks/cohort.c [[ || atomic_load(&lock->is_personal)]] "")

variant(cohort_releases_what_it_passes cohorts "cover|exclusion|invariant")
change(core/locks/release.c [[ && !lock->has_passed]] "")

# ---- Fast paths that leave the general one ----

variant(batch_ignores_counter paths "acquire paths")
change(scripts/acquire.lua [[names == 1 and beats_counter]] [[names == 1]])

variant(batch_ignores_queue paths "acquire paths")
change(scripts/acquire.lua [[is_first and not front.err]] [[true]])

variant(batch_ignores_floor paths "acquire paths")
change(scripts/acquire.lua [[ and proposed > floor]] "")

variant(batch_ignores_ceiling paths "acquire paths")
change(scripts/acquire.lua [[proposal <= ceiling]] [[true]])

variant(batch_ignores_order paths "acquire paths")
change(scripts/acquire.lua [[ and proposed >= highest_written]] "")

variant(lone_acquire_ignores_counter paths "acquire paths")
change(scripts/acquire_one.lua [[fits_bounds and beats_counter]] [[fits_bounds]])

variant(lone_acquire_ignores_queue paths "acquire paths")
change(scripts/acquire_one.lua [[may_pass and try]] [[try]])

variant(lone_acquire_ignores_floor paths "acquire paths")
change(scripts/acquire_one.lua [[ and proposed > floor]] "")

variant(lone_acquire_ignores_ceiling paths "acquire paths")
change(scripts/acquire_one.lua [[proposal <= ceiling]] [[true]])

variant(lone_cohort_reserves_no_fences cohorts "fences|cohort")
change(scripts/acquire_one.lua [[ and not spare]] "")

variant(map_forgets_a_granted_slot paths "acquire paths|extend paths|release paths")
change(scripts/parts/tokens.lua [[with_mark(map, token, mark_of(token))]] [[map]])

variant(trusts_an_outdated_map paths "acquire paths|extend paths|release paths")
change(scripts/parts/slots.lua [[ and #call('ZRANGE', key, digits(count), digits(count + 1)) == 1]] "")

variant(batch_release_ignores_queue paths "release paths")
change(scripts/release.lua [[not batch_has_queue and {}]] [[{}]])

variant(fast_extend_shortens paths "extend paths")
change(scripts/extend.lua [[key, value, 'GT')]] [[key, value)]])

# ---- The checks that no rule above needs ----

variant(releases_any_token storm ownership)
change(scripts/release.lua [[is_simple and values[row] == token]] [[is_simple and values[row] ]])

variant(lone_release_takes_any_token storm ownership)
change(scripts/release_one.lua [[try('GET', key) == token]] [[type(try('GET', key)) == 'string']])

variant(ignores_drift storm "cover|exclusion")
change(core/locks/attempt.c [[validity_us(context, round->lease_ms)]] [[round->lease_ms * US_PER_MS]])

variant(shares_a_slot storm exclusion)
change(scripts/parts/room.lua "if not is_free(map, token) then" [[if false then]])

variant(tells_loss_late storm loss)
change(core/locks/lock.c [[valid_until_us) - LOSS_LEAD_US]] [[valid_until_us) + LOSS_LEAD_US]])

variant(calls_back_twice storm callbacks)
change(core/locks/release.c [[if (lock->on_released != NULL)]]
                      [[for (int i = 0; i < 2 && lock->on_released != NULL; i++)]])

variant(leaks_requests storm leaks)
change(core/locks/request.c [[request->data); redlock__request_free(request);]] [[request->data);]] )

# ---- Watching ----

variant(shows_former_holder revenant watch)
change(core/locks/watcher.c [[each->holder.fence < *highest]] [[false]])

# A name is called free although the nodes that were not heard could complete a holder's quorum.
variant(unheard_means_free revenant watch)
change(core/locks/sighting.c [[may_be_held ? REDLOCK_WATCH_UNKNOWN :]] "")

# ---- The roster ----

variant(no_witnesses hidden-majority "cover|exclusion")
change(core/nodes/seating.c [[&& redlock__are_claims_witnessed(nodes) ?]] ?)

variant(recovers_by_quorum hidden-majority "cover|exclusion")
change(core/nodes/seating.c [[redlock__is_whole_set(nodes, informed) &&]] "")

variant(round_outlives_view stale-vote "cover|exclusion")
change(core/nodes/round.c [[round->generation != nodes->view.generation]] false)

variant(only_voters_confirm relay loss)
change(core/nodes/guard.c [[return is_seated && started_us >= node->guard.confirms_from_us;]]
       [[return false;]])

variant(successor_confirms_at_once late-vote exclusion)
change(core/nodes/guard.c [[ && started_us >= node->guard.confirms_from_us]] "")

variant(counts_late_votes late-vote exclusion)
change(core/nodes/outbox.c [[> LATEST_VOTE_US]] [[> 1000 * LATEST_VOTE_US]])

variant(server_counts_twice roster "tokens|cover|exclusion")
change(core/nodes/view.c [[= redlock__distinct_servers(nodes, view->sitting)]] [[= view->sitting]])
change(core/nodes/view.c [[count_nodes(members) <= nodes->quorum.seats]] true)

variant(heals_only_when_confirmed growing loss)
change(core/locks/renewal.c [[lock->generation != locks->nodes->view.generation]] false)

variant(removes_at_once shrinking "cover|exclusion")
change(core/nodes/change_out.c [[self->witnessed_us + quarantine_us + allowance_us - context->now_us]] 0)

variant(removal_drops_fences shrinking fences)
change(core/nodes/change_out.c [[max64(self->floor, guard->highest_counter)]] 1)

# ---- Sentinel ----

variant(endless_lease sentinel exclusion)
change(core/nodes/sentinel.c [[agreeing) + LEASE_US]] [[agreeing) + 1000 * LEASE_US]])

variant(trusts_one_sentinel sentinel exclusion)
change(core/nodes/sentinel.c [[redlock__quorum quorum = quorum_of(node); int64_t named_us]]
       [[redlock__quorum quorum = quorum_of(node); quorum.seats = 1; int64_t named_us]])

variant(no_sentinel_lead sentinel exclusion)
change(scripts/guard.lua [[(epoch ~= '' and SENTINEL_LEAD_MS or 0)]] 0)

variant(ignores_epoch sentinel exclusion)
change(scripts/guard.lua [[ and not was_deposed]] "")

# ---- Stepping down ----

# The reader's token gets less time than the writer's had left.
variant(step_down_shortens stepping-down "cover|exclusion")
change(scripts/parts/step_down.lua [[pcall(put_token, key, token, left_ms)]]
       [[pcall(put_token, key, token, 1)]])
