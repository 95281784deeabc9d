"""Show a learner some play, question it, and carry on with a copy and from a file."""

from ppl.models.vgdl import Learner, Session, load_game

session, learner = Session(load_game("vault")), Learner(seed=0, frames_per_key=1)
learner.begin(session.observe())
for key in ("up", "up", "down", "right"):
    learner.observe(key, session.step(key))

for belief in learner.beliefs().statements:
    print(f"{belief.probability:5.0%}  {belief.text}")
probability, frame = learner.predict("left")[0]
print(
    f"After left: {len(frame.ids)} sprites and a reward of {frame.reward}, with probability {probability:.2f}"
)
print("Its odds on each key:", learner.key_probabilities().round(2))

learner.save("learner.zip")
twin, resumed = learner.copy(), Learner.load("learner.zip")
assert learner.act() == twin.act() == resumed.act()
