"""A small file in each layout, with the `data` keys that it needs."""

#: Each holds one answer: worker w1 found cat and dog the most alike, and car the other.
LAYOUTS = [
    ("anchor,left,right,choice,worker\ncat,car,dog,dog,w1\n", {}),
    ("a,b,c,odd,worker\ncat,car,dog,car,w1\n", {}),
    ("A,B,C,eval,worker\ncat,car,dog,0,w1\n", {}),
    (
        "head,left,right,winner,loser,puid,"
        "head_filename,left_filename,right_filename,winner_filename,loser_filename\n"
        "0,2,1,1,2,w1,cat.png,car.png,dog.png,dog.png,car.png\n",
        {},
    ),
    (
        "head,winner,loser,worker_id,rt,Center,Left,Right,Answer,sampleAlg,sampleSet\n"
        "0,1,2,w1,1520,cat,car,dog,dog,random,train\n",
        {},
    ),
    (
        "Participant ID,Timestamp,Center,Left,Right,Answer,Alg Label\n"
        "w1,2016-05-29 07:35:01,cat,car,dog,dog,Random\n",
        {},
    ),
    (
        ",participant_uid,target_center,target_left,target_right,target_winner\n"
        "0,w1,cat,car,dog,dog\n",
        {},
    ),
    (
        '{"participant_responses": {"w1": [{"index_winner": 1, "target_indices": [\n'
        '  {"label": "center", "index": 0, "target": {"target_id": "cat"}},\n'
        '  {"label": "left", "index": 2, "target": {"target_id": "car"}},\n'
        '  {"label": "right", "index": 1, "target": {"target_id": "dog"}}]}]}}\n',
        {},
    ),
    ("head,winner,loser,worker_id\ncat,dog,car,w1\n", {}),
    ("image1,image2,image3,choice,RT,noise_ceiling,subject_id\ncat,car,dog,2,1520,0,w1\n", {}),
    ("trial_index,stim_0,stim_1,stim_2,rater,selected\n1,car,cat,dog,w1,0\n", {}),
    ("resp,S1,S2,S3,observer\n1,dog,cat,car,w1\n", {}),
    (
        "HITId,WorkerId,WorkTimeInSeconds,Input.query,Input.a,Input.b,Answer.pick,Approve,Reject\n"
        "H1,w1,23,cat,car,dog,b\n",
        {
            "columns": {
                "anchor": "Input.query",
                "left": "Input.a",
                "right": "Input.b",
                "choice": "Answer.pick",
                "worker": "WorkerId",
            },
            "choice": {"a": "left", "b": "right", "same": "tie"},
        },
    ),
    (
        '"trial_type","rt","stimulus","choices","response"\n'
        '"instructions","5120","","",""\n'
        '"image-button-response","1520","cat","[""car"",""dog""]","1"\n',
        {
            "columns": {
                "anchor": "stimulus",
                "left": "choices.0",
                "right": "choices.1",
                "choice": "response",
                "worker": "$file",
            },
            "choice": "from_0",
            "where": {"trial_type": "image-button-response"},
        },
    ),
    (
        "item1,item2,item3,w1,w2\ncat,car,dog,2,\n",
        {
            "columns": {"a": "item1", "b": "item2", "c": "item3", "odd": "w*", "worker": "w*"},
            "choice": "from_1",
        },
    ),
    (
        "ResponseId,anchor1,left1,right1,Q1,anchor2,left2,right2,Q2\n"
        "Response ID,anchor1,left1,right1,Which is closer?,"
        "anchor2,left2,right2,Which is closer?\n"
        '"{""ImportId"":""_recordId""}",{},{},{},{},{},{},{},{}\n'
        "w1,cat,car,dog,2,,,,\n",
        {
            "columns": {
                "anchor": "anchor*",
                "left": "left*",
                "right": "right*",
                "choice": "Q*",
                "worker": "ResponseId",
            },
            "choice": "from_1",
        },
    ),
    ("cat dog car\n", {"layout": "cblearn"}),
    (
        "car cat dog w1\n",
        {"header": "false", "columns": {"a": "1", "b": "2", "c": "3", "odd": "1", "worker": "4"}},
    ),
]

#: Other tasks, each with the number of answers that it implies.
TASKS = [
    ("anchor,left,right,choice\ncat,car,dog,car\n", {"question": "less_alike"}, 1),
    (
        "first,second,third,middle\ncar,dog,cat,dog\n",
        {
            "question": "most_central",
            "columns": {"a": "first", "b": "second", "c": "third", "choice": "middle"},
        },
        2,
    ),
    (
        "survey_round,chosen_center,triplet_object_1,triplet_object_2,triplet_object_3\n"
        "1,dog,car,dog,cat\n",
        {},
        2,
    ),
    (
        "img1,img2,img3,click1,click2\ncat,car,dog,dog,cat\n",
        {"columns": {"a": "img1", "b": "img2", "c": "img3", "pair": ["click1", "click2"]}},
        1,
    ),
    (
        "ref,stim1,stim2,stim3,clicks\ncat,car,dog,cow,\"['stim2', 'stim3']\"\n",
        {"columns": {"anchor": "ref", "options": "stim*", "ranking": "clicks"}},
        3,
    ),
    (
        "query,r1,r2,r3\ncat,dog,cow,car\n",
        {"columns": {"anchor": "query", "options": "r*", "ranking": ["r1", "r2"]}},
        3,
    ),
    (
        "ref,o1,o2,o3,rank_1,rank_2,rank_3\ncat,car,dog,cow,3,1,2\n",
        {"columns": {"anchor": "ref", "options": "o*", "ranks": "rank_*"}},
        3,
    ),
    ("anchor,left,right,left_votes,right_votes\ncat,car,dog,0,4\n", {}, 4),
    (
        "ref,s1,s2,second_won,asked\ncat,car,dog,4,4\n",
        {
            "columns": {
                "anchor": "ref",
                "left": "s1",
                "right": "s2",
                "right_votes": "second_won",
                "votes": "asked",
            }
        },
        4,
    ),
]
