/* Acquire, fence and restart guard, on one name. check.sh sets the sizes and picks a scenario.
 *
 * Each atomic step on a node is one script call. A step that Spin never takes is a lost message,
 * and one that it takes late is a delayed message or a paused client. There are no clocks: the
 * assumptions about time appear as orders of events, each noted where it is used.
 *
 * `FLAW == X` switches one rule off, so that check.sh can show that the rule is needed. */

#ifndef NODES
#define NODES 3
#endif
#ifndef CLIENTS
#define CLIENTS 2 /* each makes one attempt, under a token of its own */
#endif
#ifndef FOUNDERS
#define FOUNDERS 0 /* with any, the nodes start empty; with none, they vote */
#endif
#ifndef LOSSES
#define LOSSES 0 /* restarts and flushes in all */
#endif
#ifndef PROPOSALS
#define PROPOSALS 3 /* a client proposes any of 1 to this: its clock means nothing */
#endif
#ifndef CLOCKS_JUMP
#define CLOCKS_JUMP false /* keys may expire at any time: only the fences are promised */
#endif
#ifndef FLAW
#define FLAW NONE
#endif
#ifndef PROPERTY
#define PROPERTY ALL
#endif
#define CHECKS(property) (PROPERTY == ALL || PROPERTY == property)

mtype = { PENDING, QUARANTINED, VOTING };
mtype:property = { ALL, EXCLUSION, ORDER, DISTINCTNESS };
mtype:flaw = {
    NONE, NO_GUARD, NO_RUN_ID, UPTIME_AFTER_FLUSH, NO_FLOOR, NO_SECOND_ROUND, RAISE_WITHOUT_TOKEN,
    COUNT_ANY_ACK, FOUND_BY_MAJORITY, NO_SECOND_READ, NO_NONCE, ACQUIRE_EARLY
};

/* Sets of nodes and of clients are bit masks. */
#define BIT(i) (1 << (i))
#define HAS(set, i) (((set) >> (i)) & 1)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3) + HAS(set, 4))
#define QUORUM(set) (SIZE(set) > NODES / 2)
#define MAX(a, b) ((a) > (b) -> (a) : (b))

typedef Node {
    mtype state;
    byte nonce;
    byte key;       /* the set of the one client whose token it holds, or empty */
    byte counter;
    byte forgotten; /* the highest counter that it has lost */
    byte sits_out;  /* the running leases that began before its quarantine did */
};

typedef Attempt {
    byte proposal;  /* 0 until it starts */
    byte asked;     /* the nodes that its acquire has reached */
    byte v[NODES];  /* what each node granted; 0 for nothing */
    byte fence;     /* 0 until a quorum has granted */
    byte counted;   /* the nodes that vouch for the fence */
    byte must_beat; /* the highest fence that had been returned when it was called */
};

Node node[NODES];
Attempt attempt[CLIENTS];
byte started;
byte leased;  /* clients whose validity has begun and not ended, and who have not released */
byte holders; /* those of them whose acquire has returned */
byte voting, have_voted;
byte first_reads[FOUNDERS + 1], second_reads[FOUNDERS + 1];
byte losses, highest_returned;
short returned; /* the set of fences */
hidden byte i, lower, equal;

/* ---- Acquire and fence ---- */

#define me attempt[c]
#define UNDECIDED (HAS(leased, c) && !HAS(holders, c))

/* The fence is the highest v of whichever quorum answers first: here, one that ends with node n. */
inline choose_fence()
{
    lower = 0;
    equal = 0;
    for (i : 0 .. NODES - 1) {
        lower = lower | (me.v[i] > 0 && me.v[i] < me.v[n] -> BIT(i) : 0);
        equal = equal | (me.v[i] == me.v[n] -> BIT(i) : 0)
    }
    if
    :: QUORUM(lower | equal) ->
           me.fence = me.v[n];
           me.counted = (FLAW == NO_SECOND_ROUND -> lower | equal : equal)
    :: else
    fi
}

/* What passes between client c and node n. */
proctype link(byte c, n)
{
    do
    :: d_step { /* A key may go once its owner's validity has ended; sooner if a clock jumps. */
           me.proposal > 0 && !HAS(me.asked, n) && (node[n].state == VOTING || FLAW == NO_GUARD) &&
               ((node[n].key & leased) == 0 || CLOCKS_JUMP);
           me.asked = me.asked | BIT(n);
           node[n].key = BIT(c);
           node[n].counter = MAX(node[n].counter + 1, me.proposal);
           me.v[n] = (UNDECIDED -> node[n].counter : 0);
           me.counted = me.counted | (UNDECIDED && me.v[n] == me.fence -> BIT(n) : 0)
       }
    :: d_step { me.fence == 0 && me.v[n] > 0 -> choose_fence() }
    :: d_step { /* the second round */
           me.fence > 0 && (node[n].key == BIT(c) || FLAW == RAISE_WITHOUT_TOKEN);
           node[n].counter = MAX(node[n].counter, me.fence);
           me.counted = me.counted |
               (me.v[n] > 0 && (me.v[n] < me.fence || FLAW == COUNT_ANY_ACK) -> BIT(n) : 0)
       }
    od
}

/* Merges states that differ only in what no longer matters. */
inline forget_answers()
{
    for (i : 0 .. NODES - 1) { me.v[i] = 0 }
    me.counted = 0;
    me.must_beat = 0
}

proctype client(byte c)
{
    atomic {
        started == c && (QUORUM(have_voted) || FLAW == ACQUIRE_EARLY);
        started++;
        do
        :: me.proposal < PROPOSALS -> me.proposal++
        :: me.proposal > 0 -> break
        od;
        me.must_beat = highest_returned;
        leased = leased | BIT(c)
    }
    do
    :: d_step { /* the acquire returns */
           QUORUM(me.counted);
           assert(!CHECKS(EXCLUSION) || holders == 0 || CLOCKS_JUMP);
           assert(!CHECKS(ORDER) || me.fence > me.must_beat);
           assert(!CHECKS(DISTINCTNESS) || !HAS(returned, me.fence));
           holders = holders | BIT(c);
           returned = returned | BIT(me.fence);
           highest_returned = MAX(highest_returned, me.fence);
           forget_answers()
       }
    :: d_step { /* release, rollback or the end of validity */
           HAS(leased, c);
           leased = leased & ~BIT(c);
           holders = holders & ~BIT(c);
           for (i : 0 .. NODES - 1) { node[i].sits_out = node[i].sits_out & leased }
           forget_answers()
       }
    od
}

/* ---- Restart guard ---- */

inline promote()
{
    node[n].state = VOTING;
    node[n].sits_out = 0;
    voting = voting | BIT(n);
    have_voted = have_voted | BIT(n)
}

/* The record is rewritten at first sight. Nothing can see the node before that, so the model does
 * it at the loss, which is also the earliest `since` that the credit for uptime can give. */
inline lose_data(new_state, running_leases)
{
    losses++;
    node[n].key = 0;
    node[n].forgotten = MAX(node[n].forgotten, node[n].counter);
    node[n].counter = 0;
    node[n].state = new_state;
    node[n].nonce = (FOUNDERS > 0 -> node[n].nonce + 1 : 0); /* only founders read it */
    node[n].sits_out = running_leases;
    voting = (node[n].state == VOTING -> voting : voting & ~BIT(n))
}

/* One voting node keeps its data. The first loss is allowed even if it breaks that assumption. */
#define MAY_LOSE (losses < LOSSES && (losses == 0 || (voting & ~BIT(n)) != 0))

proctype server(byte n)
{
    do
    :: d_step { /* FLUSHALL, or a restart with no data */
           MAY_LOSE -> lose_data(PENDING, (FLAW == UPTIME_AFTER_FLUSH -> 0 : leased))
       }
    :: d_step { /* a restart from an old snapshot */
           MAY_LOSE;
           lose_data((FLAW == NO_RUN_ID && HAS(voting, n) -> VOTING : QUARANTINED), leased)
       }
    /* No ttl is longer than the quarantine, so the leases from before it end first. The floor is
     * the node's time, which by then has passed every counter from before. */
    :: d_step {
           node[n].state != VOTING && node[n].sits_out == 0;
           node[n].counter = MAX(node[n].counter, (FLAW == NO_FLOOR -> 0 : node[n].forgotten));
           node[n].forgotten = 0;
           promote()
       }
    od
}

#define ENOUGH(set) (SIZE(set) == NODES || (FLAW == FOUND_BY_MAJORITY && QUORUM(set)))

/* What passes between founder f and node n. */
proctype founder(byte f, n)
{
    byte nonce;
    d_step {
        node[n].state == PENDING;
        nonce = node[n].nonce;
        first_reads[f] = first_reads[f] | BIT(n)
    }
    d_step {
        ENOUGH(first_reads[f]) &&
            ((node[n].state == PENDING && node[n].nonce == nonce) || FLAW == NO_SECOND_READ);
        second_reads[f] = second_reads[f] | BIT(n)
    }
    d_step {
        ENOUGH(second_reads[f]) && node[n].state == PENDING &&
            (node[n].nonce == nonce || FLAW == NO_NONCE);
        nonce = 0;
        promote()
    }
}

init
{
    byte c, n;
    atomic {
        for (n : 0 .. NODES - 1) {
            node[n].state = PENDING;
            if
            :: FOUNDERS == 0 -> promote()
            :: FOUNDERS == 0 && n == 0 -> /* an earlier attempt reached this node alone */
                   promote();
                   node[n].counter = PROPOSALS - 1
            :: else
            fi;
            run server(n);
            for (c : 0 .. CLIENTS - 1) { run link(c, n) }
            c = 0;
            do
            :: c < FOUNDERS -> run founder(c, n); c++
            :: else -> break
            od
        }
        for (c : 0 .. CLIENTS - 1) { run client(c) }
    }
}
