% The other end of prolog.py. It reads the rules, then answers one query a line.
% A reply is [Status, Inferences, Solution]; an error ends the process instead.
:- use_module(library(clpfd)).
:- use_module(library(time)).
:- initialization(main, main).

main :-
    prompt(_, ''),
    read([Domains, Distinct, Counts]),
    maplist(list_to_fdset, Domains, Sets),
    reply([]),
    serve([Sets, Distinct, Counts]).

serve(Rules) :-
    repeat,
    read(Query),
    (   Query == end_of_file
    ->  !
    ;   answer(Rules, Query),
        fail
    ).

answer(Rules, [Fixed, Inferences, Milliseconds]) :-
    statistics(inferences, Before),
    Seconds is Milliseconds / 1000,
    catch(
        call_with_time_limit(Seconds, verdict(Rules, Fixed, Inferences, Status, Values)),
        time_limit_exceeded,
        Status = 0
    ),
    statistics(inferences, After),
    Used is After - Before,
    (   Status == 1 ->  reply([1, Used, Values]) ;   reply([Status, Used, []]) ).

% 0 is unknown, 1 solved and 2 infeasible, as in Status.
verdict(Rules, Fixed, Inferences, Status, Values) :-
    (   call_with_inference_limit(once(solve(Rules, Fixed, Values)), Inferences, Outcome)
    ->  (   Outcome == inference_limit_exceeded ->  Status = 0 ;   Status = 1 )
    ;   Status = 2
    ).

reply(Term) :- write(Term), nl, flush_output.

% Values are bound before the constraints are posted, which is several times faster.
solve([Sets, Distinct, Counts], Fixed, Values) :-
    maplist(variable, Sets, Fixed, Values),
    Table =.. [values|Values],
    maplist(different(Table), Distinct),
    maplist(count(Table), Counts),
    labeling([ff], Values).

variable(Set, -1, Value) :- !, Value in_set Set.
variable(Set, Value, Value) :- once(fdset_member(Value, Set)).

value_at(Table, Index, Value) :- Place is Index + 1, arg(Place, Table, Value).

different(Table, Indices) :-
    maplist(value_at(Table), Indices, Values),
    all_distinct(Values).

count(Table, [Terms, Lower, Upper]) :-
    maplist(term(Table), Terms, Weights, Truths),
    Lower =< Upper,
    Total in Lower..Upper,
    scalar_product(Weights, Truths, #=, Total).

term(Table, [Index, Wanted, Weight], Weight, Truth) :-
    value_at(Table, Index, Value),
    Truth #<==> Value #= Wanted.
