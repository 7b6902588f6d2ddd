<?xml version='1.0' encoding='utf-8'?>
<testsuites name="proofkit" tests="1" failures="1" errors="0" skipped="0" time="0.0"><testsuite name="proofkit" tests="1" errors="0" failures="1" skipped="0" time="0"><testcase name="refuted" classname="proofkit.proofs"><failure message="refuted: head-fails">head-fails: head-n5-r1: head does not pass: 'answer' is "failed", not "done"</failure><system-out>refuted: head-fails
base-n0-r1: pass, fired 0
head-n0-r1: pass, fired 0
base-n5-r1: bug, fired 1
head-n5-r1: bug, fired 5
Not verified: Each cell ran only once: a single repeat cannot rule out a race (see --repeat).</system-out></testcase></testsuite></testsuites>
