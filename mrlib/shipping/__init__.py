"""Getting the user's program to a worker.  The rest of the engine can be read without this.

A job sees the program's variables as they are at its launch, or it is refused by a
variable's name.  That is harder than it sounds.  A worker is another process, and it gets a
class by importing the class's file.  The import makes each variable of that file again, but
it does not run the main block, which may have changed some since.

So the master makes a *parcel* of each variable, with a digest and a pickle of its value.
A worker imports the files, compares its own values with the digests, and decides what to
keep.  That decision is Receiver.take(), in variables.py.  Read in this order:

    shipment.py      what a worker does with the program, before its task
    variables.py     the decision: the worker's own value, the master's copy, or a refusal
    parcels.py       what a worker is told of each variable
    imports.py       undoing what a worker's import has set a second time

The master's side is in these:

    scope.py         what it finds out about a job's code
    reach.py         which variables a job names
    unnamed.py       and which it only might get at
    input_classes.py the modules that its items need
    program.py       what the source shows that the main block does
    lookups.py       the files and the environment variables that a job's strings name
    bundles.py       the files that a cluster must be sent
    sending.py       writing the shipment, which ends with the Contents of contents.py
    wrapping.py      making the parcels

Both sides are made of these:

    digests.py       comparing two values, in two processes
    resources.py     telling one connection or open file from another
    packing.py       pickling functions and values
    unpacking.py     loading them
    places.py        where a variable is
    recipes.py       the values that pickle would refuse, or would copy wrongly
    arrays.py        the arrays that share their memory with a file, or with each other
    caches.py        what a cached function remembers

Only a worker needs these:

    stand_ins.py     what takes the place of a variable that cannot be handed over
    script.py        what stands for the running script
    children.py      giving the program to a Pool that a task starts

And a program is more than its variables:

    interpreter.py   the decimal context, the locale, the filters of warnings and so on
    logs.py          a task's log records go to the program's own handlers
    generators.py    each task gets other random numbers
    guard.py         a worker's import and its exit do not harm the program's files
"""
