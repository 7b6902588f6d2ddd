<?xml version='1.0' encoding='utf-8'?>
<testsuites name="proofkit" tests="1" failures="0" errors="1" skipped="0" time="0.0"><testsuite name="proofkit" tests="1" errors="1" failures="0" skipped="0" time="0"><testcase name="broken" classname="proofkit.proofs"><error message="inconclusive: cell-broken">cell-broken: base-n0-r1: The server 'app' exited with code 7. If that is what you came to see, pass may_exit=True.
cell-broken: head-n0-r1: The server 'app' exited with code 7. If that is what you came to see, pass may_exit=True.</error><system-out>inconclusive: cell-broken
base-n0-r1: broken, fired 0
head-n0-r1: broken, fired 0
Not verified: Each cell ran only once: a single repeat cannot rule out a race (see --repeat).</system-out></testcase></testsuite></testsuites>
